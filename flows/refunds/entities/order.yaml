id: order
scope: customer
allocate_code: {prefix: O-, start: 1}
title_field: item
fields:
  - {name: item, type: string, required: true}
  - {name: total, type: float, required: true}
  - {name: returnable, type: boolean, default: true}
  - {name: status, type: enum, enum_values: [delivered, refunded], default: delivered}

id: payment
allocate_code: {prefix: PAY-, start: 1}
delete: {mode: soft}
fields:
  - {name: invoice, type: relation, ref_entity: invoice, required: true}
  - {name: amount, type: float, required: true, min: 0.01}
  - {name: method, type: enum, enum_values: [cash, card, transfer], required: true}
  - {name: received, type: date, default: current_date}
relation_caps:
  - {field: amount, relation: invoice, parent_field: total}

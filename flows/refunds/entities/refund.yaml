id: refund
allocate_code: {prefix: R-, start: 1}
fields:
  - {name: order, type: relation, ref_entity: order, required: true, unique: true}
  - {name: amount, type: float, required: true}
  - {name: reason, type: text}

id: line
fields:
  - {name: invoice, type: relation, ref_entity: invoice, required: true}
  - {name: item, type: string, required: true}
  - {name: quantity, type: float, required: true, min: 0.01}
  - {name: price, type: float, required: true, min: 0}
  - {name: amount, type: float}
computed:
  - {field: amount, op: multiply, left: quantity, right: price}

id: slot
fields:
  - {name: doctor, type: string, required: true}
  - {name: starts, type: datetime, required: true}
  - {name: state, type: enum, enum_values: [free, gone]}

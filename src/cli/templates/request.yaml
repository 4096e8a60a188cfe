id: request
scope: customer
allocate_code: {prefix: RQ-, start: 1}
fields:
  - {name: name, type: string, required: true}
  - {name: details, type: text, required: true}

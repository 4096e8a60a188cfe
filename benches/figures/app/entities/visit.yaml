id: visit
scope: customer
allocate_code: {prefix: V-, start: 1}
fields:
  - {name: patient, type: string, required: true}
  - {name: doctor, type: string, required: true}
  - {name: date, type: date, required: true}
  - {name: time, type: time, required: true}
  - {name: complaint, type: string}

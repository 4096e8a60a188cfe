id: doctor
fields:
  - {name: name, type: string, required: true}

# Five turns, two lists of twenty and one insert. Slots are never taken, so that every conversation costs the same.
id: book
name: Book a visit
surfaces: [customer]
steps:
  - {id: who, type: ask, field: patient, message: "What is the name of the patient who is coming in?"}
  - {id: doctors, type: tool, tool: entity.doctor.list, output: doctors, input_map: {limit: 20}}
  - {id: which, type: ask, field: doctor, message: "Who should they see?", choices_from: doctors, title_field: name, value_field: name}
  - id: slots
    type: tool
    tool: entity.slot.list
    output: slots
    input_map: {filter.state: "$literal:free", filter.doctor: doctor, limit: 20}
  - {id: when, type: ask, field: time, message: "When would suit them?", choices_from: slots, title_field: starts, value_field: starts}
  - {id: why, type: ask, field: complaint, message: "What is the matter?"}
  - id: save
    type: tool
    tool: entity.visit.create
    input_map: {patient: patient, doctor: doctor, date: date, time: time, complaint: complaint}
  - {id: tell, type: message, message: "{{ patient }} is down to see {{ doctor }} on {{ date }} at {{ time }}."}
  - {id: end, type: complete}

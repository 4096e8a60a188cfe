id: book
name: Book an appointment
intents: [book an appointment, I need to see a doctor, schedule a visit]
steps:
  - id: ask_patient
    type: ask
    field: patient
    message: Who is the appointment for?
  - id: find_doctors
    type: tool
    tool: entity.doctor.list
    output: doctors
    input_map: {}
  - id: ask_doctor
    type: ask
    field: doctor
    message: Which doctor would you like to see?
    choices_from: doctors
    description_field: specialty
  - id: find_days
    type: tool
    tool: entity.appointment.availability
    output: days
    input_map:
      kind: $literal:dates
      doctor: doctor
  - id: ask_date
    type: ask
    field: date
    message: Which day?
    choices_from: days
  - id: find_times
    type: tool
    tool: entity.appointment.availability
    output: times
    input_map:
      kind: $literal:slots
      doctor: doctor
      date: date
  - id: ask_time
    type: ask
    field: time
    message: What time?
    choices_from: times
  - id: ask_reason
    type: ask
    field: reason
    message: What is the visit about?
  - id: save
    type: tool
    tool: entity.appointment.create
    output: appointment
    input_map:
      patient: patient
      doctor: doctor
      date: date
      time: time
      reason: reason
  - id: done
    type: complete
    message: "Booked: {{ patient }} sees {{ doctor }} on {{ date }} at {{ time }}. Your reference is {{ appointment.code }}."
    output:
      code: appointment.code

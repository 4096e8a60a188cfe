id: move
name: Move an appointment
intents: [move my appointment, reschedule my appointment, come at another time]
steps:
  - id: find_appointments
    type: tool
    tool: entity.appointment.list
    output: appointments
    input_map:
      filter.status: $literal:booked
      filter.scheduled_at.$gte: $context.now
      sort: $literal:scheduled_at
  - id: ask_appointment
    type: ask
    field: appointment
    message: Which appointment would you like to move?
    empty_message: You have no appointments to move.
    choices_from: appointments
    title_fields: [scheduled_at, doctor, patient]
  - id: find_days
    type: tool
    tool: entity.appointment.availability
    output: days
    input_map:
      kind: $literal:dates
      doctor: appointment_item.doctor
      exclude: appointment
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
      doctor: appointment_item.doctor
      exclude: appointment
      date: date
  - id: ask_time
    type: ask
    field: time
    message: What time?
    choices_from: times
  - id: save
    type: tool
    tool: entity.appointment.update
    input_map:
      id: appointment
      date: date
      time: time
  - id: done
    type: complete
    message: "{{ appointment }} is now on {{ date }} at {{ time }}."

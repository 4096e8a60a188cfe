id: cancel
name: Cancel an appointment
intents: [cancel my appointment, I cannot make it, call off my visit]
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
    message: Which appointment would you like to cancel?
    empty_message: You have no appointments to cancel.
    choices_from: appointments
    title_fields: [scheduled_at, doctor, patient]
  - id: ask_sure
    type: ask
    field: sure
    input_type: boolean
    message: Cancel {{ appointment }} on {{ appointment_item.scheduled_at }}?
  - id: keep
    type: complete
    when: not sure
    message: It stays as it is.
  - id: save
    type: tool
    tool: entity.appointment.update
    input_map:
      id: appointment
      status: $literal:cancelled
  - id: done
    type: complete
    message: "{{ appointment }} is cancelled."

id: remind
name: Remind the patient
trigger: {type: event, event: appointment.soon}
steps:
  - id: load
    type: tool
    tool: entity.appointment.get
    output: visit
    input_map:
      id: id
  - id: tell
    type: message
    # After a long outage, an appointment that is over needs no reminder.
    when: visit.scheduled_at > now
    message: "Reminder: {{ visit.patient }} sees {{ visit.doctor }} on {{ visit.scheduled_at }}."

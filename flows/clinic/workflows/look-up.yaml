id: look-up
name: Show my appointments
intents: [when is my appointment, show my appointments, what have I booked]
steps:
  - id: find_appointments
    type: tool
    tool: entity.appointment.list
    output: appointments
    input_map:
      filter.status: $literal:booked
      filter.scheduled_at.$gte: $context.now
      sort: $literal:scheduled_at
  - id: done
    type: complete
    message: |
      {% for visit in appointments -%}
      {{ visit.code }}: {{ visit.patient }} sees {{ visit.doctor }} on {{ visit.scheduled_at }}.
      {% else -%}
      You have no appointments coming up.
      {% endfor %}

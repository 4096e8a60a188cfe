id: monthly-summary
name: Report what is owed
trigger: {type: schedule, cron: 0 8 1 * *}
steps:
  - id: add_up
    type: tool
    tool: entity.invoice.aggregate
    output: owed
    input_map:
      op: $literal:sum
      field: $literal:balance
      filter.balance.$gt: 0
  - id: tell_staff
    type: notify
    message: "Unpaid invoices: {{ owed.count }}. Owed: {{ owed.value | money }} {{ settings.currency }}."

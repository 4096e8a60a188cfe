id: invoice
scope: customer
allocate_code: {prefix: INV-, start: 1}
delete: {mode: restrict}
fields:
  - {name: person_id, type: person, required: true}
  - {name: due, type: date, required: true, import_synonyms: [due date]}
  - {name: currency, type: string, default_from_setting: currency}
  - {name: total, type: float, import_synonyms: [amount]}
  - {name: paid, type: float}
  - {name: balance, type: float}
  - {name: status, type: enum, enum_values: [open, part_paid, overdue, paid], default: open}
computed:
  - {field: total, op: relation_sum, relation: line, foreign_key: invoice, sum_field: amount}
  - {field: paid, op: relation_sum, relation: payment, foreign_key: invoice, sum_field: amount}
  - {field: balance, op: subtract, left: total, right: paid}
  - {field: status, op: status_from_number, source: balance, zero: paid, positive: open, partial: {field: paid, status: part_paid}}
  - {field: status, op: status_from_date, date_field: due, past: overdue, when_number_gt: balance}
status_events: {overdue: invoice.overdue, paid: invoice.paid}

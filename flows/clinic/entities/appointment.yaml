id: appointment
scope: customer
allocate_code: {prefix: A-, start: 1001}
fields:
  - {name: patient, type: string, required: true}
  - {name: doctor, type: relation, ref_entity: doctor, required: true}
  - {name: date, type: date, required: true}
  - {name: time, type: time, required: true}
  - {name: scheduled_at, type: datetime}
  - {name: reason, type: text}
  - {name: status, type: enum, enum_values: [booked, cancelled]}
state_machine:
  initial: booked
  transitions: [{from: booked, to: cancelled}]
# The store refuses any write that would overlap two of one doctor's appointments.
availability:
  booking: {datetime_field: scheduled_at}
  capacity: {mode: exclusive, resource: {field: doctor}}
date_events:
  - {field: scheduled_at, offset: -24h, event: appointment.soon, when_status: [booked]}

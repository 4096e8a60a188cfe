id: clinic
name: Riverside Clinic
version: 1.0.0
description: Book, move, cancel and look up appointments, with a reminder the day before
permissions: [storage.read, storage.write, storage.update]
events: [appointment.soon]
settings:
  duration_minutes: {type: integer, default: 30, min: 5, description: How long an appointment lasts}
  start_time: {type: time, default: "09:00", description: When the clinic opens}
  end_time: {type: time, default: "17:00", description: When it closes}
  closed_days: {type: string, default: sunday, description: "Weekdays or dates, with commas between"}
  date_window_days: {type: integer, default: 14, description: How many days can be booked}
conversation_slots:
  - {id: patient, kind: person_name, identity: person_name, labels: [name, patient]}
  - {id: doctor, labels: [doctor]}
  - {id: date, kind: date, labels: [day]}
  - {id: time, kind: time}

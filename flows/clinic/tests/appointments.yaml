cases:
  - name: a patient books, and is reminded the day before
    as: ana
    steps:
      - run: book
      - asks: Who is the appointment for?
      - say: Ana Silva
      - asks: Which doctor would you like to see?
        choices: [Dr Rao, Dr Okafor, Dr Lindqvist]
      - say: Okafor
      - asks: Which day?
      - say: 2030-01-10
      - asks: What time?
        choices: ["10:00", "10:30", "11:00", "11:30", "12:00", "12:30", "13:00", "13:30"]
      - say: "11:30"
      - asks: What is the visit about?
      - say: A cough
      - says: "Booked: Ana Silva sees Dr Okafor on 2030-01-10 at 11:30. Your reference is A-1001."
      - output: {code: A-1001}
      - records:
          appointment:
            - {person_id: ana, patient: Ana Silva, doctor: Dr Okafor, scheduled_at: "2030-01-10T11:30:00Z", reason: A cough, status: booked}
      - advance: 50h
        outbox: []
      - advance: 7d
        outbox: [{person: ana, audience: customer, text: "Reminder: Ana Silva sees Dr Okafor on 2030-01-10 11:30."}]

  - name: a time that is taken meanwhile is asked for again
    as: ana
    steps:
      - run: book
        inputs: {patient: Ana, doctor: Dr Rao, date: 2030-01-10, time: "09:00"}
      - as: bob
        run: book
        inputs: {patient: Bob, doctor: Dr Rao, date: 2030-01-10, time: "09:00", reason: A rash}
      - status: completed
      - as: ana
        say: A cough
      - asks: What time?
        error: That time is no longer free.
      - say: "09:30"
      - records:
          appointment: [{patient: Bob, time: "09:00"}, {patient: Ana, time: "09:30", reason: A cough}]

  - name: the reminder moves with its appointment
    as: ana
    records: &booked
      appointment:
        - {person_id: ana, patient: Ana, doctor: Dr Rao, date: 2030-01-10, time: "09:00"}
        - {person_id: bob, patient: Bob, doctor: Dr Rao, date: 2030-01-18, time: "09:00"}
        - {person_id: ana, patient: Ana, doctor: Dr Rao, date: 2030-01-02, time: "09:00"}
        - {person_id: ana, patient: Ana, doctor: Dr Rao, date: 2030-01-11, time: "09:00", status: cancelled}
    steps:
      - run: move
      - asks: Which appointment would you like to move?
        choices: [2030-01-10 09:00 · Dr Rao · Ana]
      - say: "1"
        asks: Which day?
      - say: 2030-01-12
        asks: What time?
      - say: "15:00"
      - says: A-1001 is now on 2030-01-12 at 15:00.
      - advance: 4d
        outbox: []
      - advance: 1d
        outbox: [{text: "Reminder: Ana sees Dr Rao on 2030-01-12 15:00."}]

  - name: a cancelled appointment has no reminder
    as: ana
    records: *booked
    steps:
      - run: cancel
      - asks: Which appointment would you like to cancel?
        choices: [2030-01-10 09:00 · Dr Rao · Ana]
      - say: "1"
        asks: Cancel A-1001 on 2030-01-10 09:00?
      - say: "no"
        says: It stays as it is.
      - run: cancel
      - say: "1"
      - say: "yes"
        says: A-1001 is cancelled.
      - records:
          appointment: [{status: cancelled}, {status: booked}, {status: booked}, {status: cancelled}]
      - advance: 5d
        outbox: []
      - run: cancel
        says: You have no appointments to cancel.
      - run: move
        says: You have no appointments to move.

  - name: patients see only their own appointments
    as: ana
    records: *booked
    steps:
      - say: when is my appointment?
      - says: "A-1001: Ana sees Dr Rao on 2030-01-10 09:00."
        never_says: Bob
      - as: cleo
        run: look-up
        says: You have no appointments coming up.

  - name: a question in the middle of a booking is answered, and the booking goes on
    steps:
      - say: I need to see a doctor
      - say: Ana Silva
      - say: where can I park?
      - says: There is free parking behind the building.
      - asks: Which doctor would you like to see?

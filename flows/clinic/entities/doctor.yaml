id: doctor
fields:
  - {name: name, type: string, required: true, unique: true}
  - {name: specialty, type: string}
  # These override the clinic's hours for one doctor.
  - {name: start_time, type: time}
  - {name: end_time, type: time}
  - {name: closed_days, type: string}

id: NEW_ID
name: NEW_NAME
surfaces: [customer, staff]
steps:
  - id: ask_name
    type: ask
    field: name
    message: What is your name?
  - id: done
    type: complete
    message: Hello, {{ name }}.

id: leave-request
name: Leave a request
intents: [leave a request, I need help with something]
steps:
  - id: ask_name
    type: ask
    field: name
    message: What is your name?
  - id: ask_details
    type: ask
    field: details
    message: What can we do for you, {{ name }}?
  - id: save
    type: tool
    tool: entity.request.create
    output: request
    input_map:
      name: name
      details: details
  - id: done
    type: complete
    message: Thank you. Your request is {{ request.code }}.

cases:
  - name: a customer leaves a request
    as: ana
    steps:
      - run: leave-request
      - asks: What is your name?
      - say: Ana
      - asks: What can we do for you, Ana?
      - say: Fix the gate
      - says: Thank you. Your request is RQ-1.
      - records:
          request: [{name: Ana, details: Fix the gate, person_id: ana}]
      - status: completed

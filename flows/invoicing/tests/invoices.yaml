cases:
  - name: lines add up exactly, and payments settle the invoice
    staff: sam
    for: ana
    steps:
      - {run: new-invoice, asks: "What was sold?"}
      - {say: Screws, asks: "How many?"}
      - {say: "3", asks: "At what price each?"}
      - {say: "0.10", asks: "Another line?"}
      - {say: "yes", asks: "What was sold?"}
      - say: Labour
      - say: "1.5"
      - say: "40"
      - say: "no"
        says: INV-1 comes to 60.30 EUR, due on 2030-01-21.
      - records:
          line: [{item: Screws, quantity: 3, price: 0.1, amount: 0.3}, {item: Labour, amount: 60}]
      - {run: take-payment, asks: "Which invoice is it for?"}
      - {say: INV-1, asks: "How much?"}
      - {say: "20.10", asks: "How was it paid?", choices: [cash, card, transfer]}
      - say: card
        says: PAY-1 is recorded. INV-1 has 40.20 left to pay.
      - records:
          invoice: [{person_id: ana, total: 60.3, paid: 20.1, status: part_paid}]
          payment: [{amount: 20.1, method: card, received: 2030-01-07}]
      - run: take-payment
        inputs: {invoice: INV-1, amount: 50, method: cash}
      - {asks: "How much?", error: "That is more than is left, which is 40.20."}
      - say: "40.20"
      - records:
          invoice: [{balance: 0, status: paid}]
      - {run: take-payment, says: Every invoice is paid.}

  - name: an overdue invoice is chased once, and its payment is thanked
    staff: sam
    records: &owed
      invoice: [{person_id: ana, due: 2030-01-08, total: 100}, {person_id: bob, due: 2030-06-01, total: 0}]
    steps:
      - {advance: 1d, outbox: []}
      - advance: 1d
        outbox: [{person: ana, audience: customer, text: INV-1 was due on 2030-01-08. 100.00 EUR is still to pay.}]
      - run: take-payment
        inputs: {invoice: INV-1, amount: 100, method: transfer}
        outbox: [{person: ana, text: Thank you. INV-1 is paid.}]
      - {advance: 10d, outbox: []}

  - name: staff hear of a debt that stays unpaid, and of the month's total
    records: *owed
    steps:
      - advance: 26d
        outbox:
          - {audience: customer}
          - {audience: staff, text: INV-1 is a week overdue.}
          - {audience: staff, text: "Unpaid invoices: 1. Owed: 100.00 EUR."}

cases:
  - name: a small first refund needs no manager
    as: ana
    steps:
      - run: refund
      - {asks: "Which order is it about?", choices: [Desk lamp, Office chair, Gift card]}
      - {say: the lamp, asks: "What went wrong?"}
      - {say: It flickers, says: Your refund R-1 of 35.00 is on its way.}
      - records:
          refund: [{order: Desk lamp, amount: 35, reason: It flickers}]
          order: [{status: refunded}, {status: delivered}, {status: delivered}, {status: delivered}]

  - name: a large refund waits for a manager, and only for a manager
    as: bob
    steps:
      - run: refund
        inputs: {order: Bookshelf, reason: It wobbles}
      - {says: "A manager will look at it, and you will hear from us.", status: waiting}
      - outbox: [{audience: staff, text: "Refund 120.00 for Bookshelf? Reason: It wobbles"}]
      - {approve: {as: bob}, refused: may not answer}
      - records: {refund: []}
      - approve: {staff: mia}
      - outbox: [{person: bob, audience: customer, text: Your refund R-1 of 120.00 is on its way.}]
      - {run: refund, says: You have no orders to refund.}

  - name: a rejection, or no answer in three days, pays nothing
    as: ana
    steps:
      - run: refund
        inputs: {order: Office chair, reason: Wrong colour}
      - reject: {note: it has been used}
        says: We cannot refund this order (it has been used).
      - run: refund
        inputs: {order: Office chair, reason: Wrong colour}
      - {advance: 3d, says: We cannot refund this order (timed out).}
      - records: {refund: []}

  - name: some items cannot be returned
    as: ana
    steps:
      - run: refund
        inputs: {order: Gift card, reason: Not needed}
      - says: Sorry, this item cannot be returned.

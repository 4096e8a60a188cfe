id: pay-out
name: Pay out a refund
surfaces: [staff]
inputs:
  - {name: order, label: Order code}
  - {name: amount, type: number}
  - {name: reason, type: text, required: false, default: ""}
steps:
  - id: close_order
    type: tool
    tool: entity.order.update
    input_map:
      id: order
      if.status: $literal:delivered
      status: $literal:refunded
  - id: record
    type: tool
    tool: entity.refund.create
    output: refund
    input_map:
      order: order
      amount: amount
      reason: reason
  - id: done
    type: complete
    output:
      code: refund.code

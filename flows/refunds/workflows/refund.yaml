id: refund
name: Ask for a refund
title: Refund of {{ order }}
intents: [I want a refund, return an order, give me my money back]
steps:
  - id: find_orders
    type: tool
    tool: entity.order.list
    output: orders
    input_map:
      filter.status: $literal:delivered
  - id: ask_order
    type: ask
    field: order
    message: Which order is it about?
    empty_message: You have no orders to refund.
    choices_from: orders
    description_field: total
  - id: ask_reason
    type: ask
    field: reason
    message: What went wrong?
  - id: checks
    type: parallel
    branches:
      policy:
        - id: check_policy
          type: assign
          field: returnable
          expression: order_item.returnable
      history:
        - id: count_refunds
          type: tool
          tool: entity.refund.aggregate
          output: earlier
          input_map:
            op: $literal:count
  - id: not_returnable
    type: complete
    when: not returnable
    message: Sorry, this item cannot be returned.
  - id: triage
    type: condition
    when: order_item.total < settings.no_approval_under && earlier.count == 0
    then: pay
  - id: tell_waiting
    type: message
    message: A manager will look at it, and you will hear from us.
  - id: manager
    type: approval
    message: "Refund {{ order_item.total | money }} for {{ order_item.item }}? Reason: {{ reason }}"
    approver: staff
    timeout: 3d
    output: decision
    on_reject: declined
  - id: pay
    type: call
    flow: pay-out
    output: paid
    input_map:
      order: order
      amount: order_item.total
      reason: reason
  - id: done
    type: complete
    message: Your refund {{ paid.code }} of {{ order_item.total | money }} is on its way.
  - id: declined
    type: complete
    message: We cannot refund this order ({{ decision.note }}).

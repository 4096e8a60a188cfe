id: refunds
name: Refunds
version: 1.0.0
description: Refunds with checks side by side, a manager's approval and a sub-flow that pays out
permissions: [storage.read, storage.write, storage.update]
settings:
  no_approval_under: {type: number, default: 50, description: Smaller refunds need no manager}

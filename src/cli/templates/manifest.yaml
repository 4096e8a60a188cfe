id: NEW_ID
name: NEW_NAME
version: 0.1.0
description: Takes requests from customers
permissions: [storage.read, storage.write]

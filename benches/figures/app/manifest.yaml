id: bench
name: Booking benchmark
version: 1.0.0
permissions: [storage.read, storage.write]

name: every traffic fault at once, on a few records
covers: [R1, R2, R3, R4, R5, R6, R7, R8, R9]
steps:
  - subscriber: {name: chessboard, do: register}
  # Each of an administrator's commands starts a process on real servers, so they are kept few.
  - traffic: {events: 600, profile: hostile, world: dense, rates: {archive: 0.005, restore: 0.002}}
  - drain
  - expect: {subscriber: chessboard, equals_replica: true}

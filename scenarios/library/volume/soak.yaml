name: soak
covers: [AC9, R10, R11]
instances: 2
description: Hostile traffic and 24 random faults, 16 of them kill -9, on two instances. Vary it with --seed.
steps:
  - subscriber: {name: chessboard, do: register}
  - subscriber: {name: fragile, do: register, to: [countries, cities], every: 20s}
  - subscriber: {name: fragile, do: crash, after: 2000}
  - traffic:
      events: 24000
      profile: hostile
      # Each of an administrator's commands starts a process, so they are kept few.
      rates: {archive: 0.0003, restore: 0.0001}
      # Nothing later hides the loss of a city that is sent once.
      new_cities: 0.5
      over: 24s
      faults: {crash: 8, kill: 8, restart: 1, freeze: 1, add-instance: 1, stop-postgres: 2, stop-kafka: 1, cut-connections: 2}
  - drain
  - fault: compact
  - subscriber: {name: latecomer, do: register}
  - subscriber: {name: fragile, do: resume}
  - expect: {subscriber: chessboard, equals_replica: true}
  - expect: {subscriber: fragile, equals_replica: true}
  - expect: {subscriber: latecomer, equals_replica: true}

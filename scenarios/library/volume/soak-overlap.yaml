name: soak with overlapping faults
covers: [AC9, R10, R11]
tags: [servers, slow, soak]
instances: 2
description: >
  Hostile traffic on two instances, with random faults three at a time, on real servers. Vary it with --seed.
  The read-only database and the standby come only if the target file asks for them.
steps:
  - subscriber: {name: chessboard, do: register}
  - traffic:
      events: 9000
      profile: hostile
      # Each of an administrator's commands starts a process, so they are kept few. No city waits out its retries.
      rates: {archive: 0.0003, restore: 0.0001, missing-country: 0, lost: 0}
      new_cities: 0.5
      over: 30s
      overlap: 3
      faults:
        crash: 2
        kill: 2
        hang: 1
        cut-connections: 1
        stop-kafka: 1
        stop-postgres for 35s: 1
        slow-postgres to 150kB/s: 1
        slow-kafka to 50kB/s: 1
        black-hole-postgres: 1
        black-hole-kafka for 12s: 1
      optional_faults: {read-only-postgres: 1, standby-postgres: 2}
  - drain
  - fault: compact
  - subscriber: {name: latecomer, do: register}
  - expect: {subscriber: chessboard, equals_replica: true}
  - expect: {subscriber: latecomer, equals_replica: true}

name: short soak
covers: [AC9, R10, R11, step-8]
tags: [durability]
instances: 2
description: >
  A soak that is short enough for every build. No country stays away or is refused, since a sync that pauses
  for a waiting city would wait out its retries for each of that country's cities.
steps:
  - subscriber: {name: chessboard, do: register}
  - traffic:
      events: 5000
      profile: hostile
      rates: {
        archive: 0.0003, restore: 0, missing-country: 0, lost: 0, broken: 0, random-key: 0, constant-key: 0,
        iso-clash: 0, recreation: 0}
      new_cities: 0.5
      over: 2s
      faults: {stop-postgres: 1, cut-connections: 1}
      optional_faults: {crash: 2, kill: 1}
  - drain
  - expect: {subscriber: chessboard, equals_replica: true}

name: outages longer than stock retries lose nothing and dead-letter nothing
covers: [R11]
tags: [slow]
description: >
  The database is away for longer than a few retries that each wait 30 s for a pool, and Kafka for longer than
  the 120 s after which a Java producer gives up on a record.
steps:
  - country: {id: chad, name: Chad, alpha2: XD}
  - fault: stop-postgres
  - country: {id: chad, name: Republic of Chad}
  - city: {id: moundou, name: Moundou, country: chad}
  - wait: 130s
  - fault: start-postgres
  - expect: {country: chad, fields: {name: Republic of Chad}, checkpoint: Synced, rule: R11}
  - expect: {city: moundou, outcome: created, rule: R11}
  - burst:
      - traffic: {events: 500, profile: clean, new_cities: 1}
      - fault: stop-kafka for 130s
  - city: {id: sarh, name: Sarh, country: chad}
  - expect: {city: sarh, outcome: created, rule: R11}

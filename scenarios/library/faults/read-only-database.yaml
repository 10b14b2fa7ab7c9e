name: the sync recovers when a read-only database is writable again
covers: [R11, error-infrastructure]
tags: [durability, servers, failover]
description: A connection that was opened meanwhile stays read-only, so the sync must not keep it in its pool.
steps:
  - country: {id: ghana, name: Ghana, alpha2: GH}
  - fault: read-only-postgres
  - country: {id: ghana, name: Republic of Ghana}
  - city: {id: accra, name: Accra, country: ghana}
  - wait: 4s
  - fault: writable-postgres
  - expect: {country: ghana, fields: {name: Republic of Ghana}, checkpoint: Synced, rule: R11}
  - expect: {city: accra, outcome: created, rule: R11}

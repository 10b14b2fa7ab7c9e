name: a database outage loses nothing and dead-letters nothing
covers: [R11]
steps:
  - country: {id: kenya, name: Kenya, alpha2: KE}
  - fault: stop-postgres
  - country: {id: kenya, name: Republic of Kenya}
  - city: {id: nairobi, name: Nairobi, country: kenya}
  - wait: 2s
  - fault: start-postgres
  - expect: {country: kenya, fields: {name: Republic of Kenya}, checkpoint: Synced, published: 2, rule: R11}
  - expect: {city: nairobi, outcome: created, rule: R11}

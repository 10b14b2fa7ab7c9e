name: a black hole on the way to either server loses nothing and dead-letters nothing
covers: [R11]
tags: [servers]
description: Connections stay open and nothing comes back, so only the sync's own time limits tell it.
steps:
  - country: {id: nepal, name: Nepal, alpha2: NP}
  - fault: black-hole-postgres
  - city: {id: kathmandu, name: Kathmandu, country: nepal}
  - wait: 4s
  - fault: reach-postgres
  - expect: {city: kathmandu, outcome: created, rule: R11}
  - fault: black-hole-kafka
  - city: {id: pokhara, name: Pokhara, country: nepal}
  - wait: 4s
  - fault: reach-kafka
  - expect: {city: pokhara, outcome: created, rule: R11}

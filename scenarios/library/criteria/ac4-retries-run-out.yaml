name: a city whose country stays away is dead-lettered, and applies when sent again after it
covers: [AC4]
tags: [criteria]
description: >
  The only criterion's case that waits out the sync's whole retry budget. Its first city waits alone, since a second
  one would give a sync that starves the country topic another chance.
steps:
  - city: {id: wau, name: Wau, country: sudan, at: 5s}
  - country: {id: sudan, name: Sudan, alpha2: SD}
  - drain
  - expect: {city: wau, outcome: created, rule: R5}
  - city: {id: wau, country: south-sudan, at: 10s}
  - city: {id: juba, name: Juba, country: south-sudan, at: 10s, message_id: early}
  - expect: {city: juba, outcome: waiting, rule: R5}
  - currency: {id: pound, name: Pound, code: SSP}
  - expect: {currency: pound, outcome: created, rule: R5, ruling: true}
  - drain
  - expect: {city: juba, outcome: dead-lettered, dead_letter: country-not-found, exists: false,
             checkpoint: DeadLettered, published: 0, rule: R5}
  - expect: {metric: retries, at_least: 1, rule: R5}
  - country: {id: south-sudan, name: South Sudan, alpha2: SS}
  - city: {id: juba, name: Juba, country: south-sudan, at: 10s, message_id: early}
  - expect: {city: juba, outcome: created, checkpoint: Synced, published: 1, rule: R5}

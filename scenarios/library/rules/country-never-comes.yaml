name: a city is dead-lettered when its retries run out, and replayed once its country is there (A2)
covers: [AC4, R2, R5]
steps:
  - city: {id: juba, name: Juba, country: south-sudan}
  - drain
  - expect: {city: juba, exists: false, dead_letter: country-not-found, checkpoint: DeadLettered, rule: R5}
  - expect: {metric: dlq, at_least: 1, rule: R5}
  - country: {id: south-sudan, name: South Sudan, alpha2: SS}
  - replay: {city: juba}
  - expect: {city: juba, outcome: created, checkpoint: Synced, rule: R2}

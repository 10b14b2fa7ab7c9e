name: a city arrives before its country (A2)
covers: [AC4, R5, A2]
tags: [flows]
steps:
  - city: {id: oslo, name: Oslo, country: norway, at: 10s}
  - expect: {city: oslo, outcome: waiting}
  - country: {id: norway, name: Norway, alpha2: NO, at: 5s}
  - expect: {city: oslo, outcome: created}
  - expect: {metric: retries, at_least: 1, rule: R5}

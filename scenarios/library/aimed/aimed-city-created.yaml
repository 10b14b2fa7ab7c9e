name: a city is created, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - city: {id: town, country: land, name: First, at: 20s, message_id: first}
      - fault: strike-each-point
  - expect: {city: town, outcome: created}
  - city: {id: town, country: land, name: Repeat, at: 30s, message_id: first}

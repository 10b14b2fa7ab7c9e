name: a city is updated, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - country: {id: land, alpha2: XA}
  - city: {id: town, country: land, region: {id: shire, name: Shire}, at: 10s}
  - burst:
      - city: {id: town, country: land, name: Second, region: {id: shire, name: Shire}, at: 20s, message_id: first}
      - fault: strike-each-point
  - expect: {city: town, outcome: updated}
  - city: {id: town, country: land, name: Repeat, at: 30s, message_id: first}

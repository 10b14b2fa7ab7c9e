name: a waiting city is released, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - city: {id: town, country: land, region: shire, at: 20s, message_id: first}
  - burst:
      - country: {id: land, alpha2: XA}
      - fault: strike-each-point
  - drain
  - expect: {city: town, exists: true}
  - city: {id: town, country: land, name: Repeat, at: 30s, message_id: first}

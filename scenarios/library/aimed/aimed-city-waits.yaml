name: a city begins to wait, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - burst:
      - city: {id: town, country: land, region: shire, at: 20s, message_id: first}
      - fault: strike-each-point
  - country: {id: land, alpha2: XA}
  - drain
  - expect: {city: town, exists: true}

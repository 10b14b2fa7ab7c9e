name: a city creates its region, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - city: {id: town, country: land, region: {id: shire, name: Shire}, at: 20s, message_id: first}
      - fault: strike-each-point
  - expect: {region: shire, exists: true}

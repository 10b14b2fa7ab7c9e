name: a region's change of country is refused, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - country: {id: land, alpha2: XA}
  - country: {id: other, alpha2: XB}
  - city: {id: town, country: land, region: {id: shire, name: Shire}, at: 10s}
  - burst:
      - city: {id: village, country: other, region: {id: shire, name: Shire}, at: 20s}
      - fault: strike-each-point
  - expect: {city: village, outcome: conflict}

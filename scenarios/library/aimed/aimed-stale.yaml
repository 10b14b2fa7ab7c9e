name: a stale message is skipped, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - country: {id: land, name: Newer, alpha2: XA, at: 20s}
  - burst:
      - country: {id: land, name: Older, at: 10s}
      - fault: strike-each-point
  - expect: {country: land, outcome: skipped-stale}

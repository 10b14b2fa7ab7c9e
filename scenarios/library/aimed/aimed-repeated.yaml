name: a repeated message is skipped, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - country: {id: land, name: First, alpha2: XA, at: 10s, message_id: first}
  - burst:
      - country: {id: land, name: Repeat, at: 20s, message_id: first}
      - fault: strike-each-point
  - expect: {country: land, outcome: skipped-duplicate}

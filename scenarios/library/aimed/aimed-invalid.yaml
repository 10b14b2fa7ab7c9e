name: an invalid message is refused, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - burst:
      - country: {id: land, alpha2: XA, absent: [name]}
      - fault: strike-each-point
  - expect: {country: land, exists: false}

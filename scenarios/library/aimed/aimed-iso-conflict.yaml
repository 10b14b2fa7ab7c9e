name: a taken code is refused, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - currency: {id: coin, code: XAA}
  - burst:
      - currency: {id: rival, code: XAA}
      - fault: strike-each-point
  - expect: {currency: rival, outcome: conflict}

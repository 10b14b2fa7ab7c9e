name: an event restores an archived record, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - currency: {id: coin, code: XAA}
  - archive: {currency: coin}
  - burst:
      - currency: {id: coin, name: Back}
      - fault: strike-each-point
  - expect: {currency: coin, outcome: auto-restored}

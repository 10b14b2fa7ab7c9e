name: an administrator archives a record, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
steps:
  - currency: {id: coin, code: XAA}
  - burst:
      - archive: {currency: coin}
      - fault: strike-each-point
  - expect: {action: done}

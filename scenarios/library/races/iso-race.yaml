name: two instances race for one ISO code, and one record wins
covers: [AC7, R6]
instances: 2
description: Which record wins is free. The checker holds the sync to one winner and a dead letter for each loser.
steps:
  - burst:
      - country: {id: a, alpha2: XA, partition: 0}
      - country: {id: b, alpha2: XA, partition: 1}
      - country: {id: c, alpha2: XA, partition: 2}
  # Two codes wanted in opposite orders invite a deadlock.
  - burst:
      - currency: {id: d, code: XAA, partition: 0}
      - currency: {id: e, code: XBB, partition: 2}
      - currency: {id: f, code: XBB, partition: 0}
      - currency: {id: g, code: XAA, partition: 2}
  - expect: {metric: dlq, at_least: 4, rule: R6}

name: a crash forgets no MessageId and no waiting city
covers: [step-8]
tags: [durability]
steps:
  - burst:
      - country: {id: land, name: First, alpha2: XA, at: 20s, message_id: land-1}
      - currency: {id: coin, name: First, code: XAA, at: 20s}
  - city: {id: town, country: land, region: {id: shire, name: Shire}, at: 20s}
  - city: {id: early, country: late, at: 20s}
  - burst:
      - fault: kill
      - country: {id: late, alpha2: XB}
      - fault: start
  - drain
  - burst:
      - country: {id: land, name: Repeat, at: 30s, message_id: land-1}
      - currency: {id: coin, name: Stale, at: 10s}
      - currency: {id: rival, code: XAA}
      - city: {id: village, country: land, region: {id: shire, name: Shire}, at: 30s}
  - expect: {country: land, outcome: skipped-duplicate, fields: {name: First}, rule: R2}
  - expect: {currency: coin, outcome: skipped-stale, rule: R4}
  - expect: {currency: rival, outcome: conflict, rule: R6}

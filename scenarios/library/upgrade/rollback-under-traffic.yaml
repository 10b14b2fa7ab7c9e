name: going back to the old build forgets nothing that either build stored
covers: [rollback]
tags: [upgrade, servers, rollback]
steps:
  - country: {id: land, name: First, alpha2: XA, message_id: land-1}
  - traffic: {events: 200, profile: clean}
  - fault: upgrade
  - burst:
      - currency: {id: coin, name: First, code: XAA, message_id: coin-1, at: 10.7213317s}
      - language: {id: tongue, alpha3: qaa, at: 10s}
      - city: {id: town, country: land, region: {id: shire, name: Shire}}
  - currency: {id: rival, code: XAA}
  - archive: {language: tongue}
  - city: {id: early, country: late}
  - burst:
      - traffic: {events: 100, profile: clean}
      - fault: rollback
      - traffic: {events: 300, profile: clean, over: 3s}
  - country: {id: late, alpha2: XB}
  - burst:
      - country: {id: land, name: Repeat, message_id: land-1}
      - currency: {id: coin, name: Repeat, message_id: coin-1}
      - language: {id: tongue, name: Older, at: 5s}
  - expect: {country: land, outcome: skipped-duplicate, fields: {name: First}, rule: R2}
  - expect: {currency: coin, outcome: skipped-duplicate, fields: {name: First}, rule: R2}
  - expect: {language: tongue, outcome: skipped-stale, fields: {archived: true}, rule: R4}
  - currency: {id: coin, name: Older, at: 10.7211s}
  - currency: {id: newcomer, code: XAA}
  - expect: {currency: newcomer, outcome: conflict, rule: R6}

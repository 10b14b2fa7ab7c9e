name: stop, migrate and start forgets no record, archive, MessageId or conflict
covers: [upgrade]
tags: [upgrade, servers]
description: >
  The old build stores one of each. Talent goes on sending while it stops and the new one starts.
  Then each is met by a message that only a sync which remembers it handles rightly.
steps:
  - burst:
      - country: {id: land, name: First, alpha2: XA, alpha3: XAA, numeric: 901, message_id: land-1, at: 10.7213317s}
      - country: {id: abroad, alpha2: XB}
      - currency: {id: coin, name: Первая, code: XAA, symbol: ¤, message_id: coin-1, at: 10.7213317s}
      - currency: {id: old-coin, code: XAB, at: 10s}
      - language: {id: tongue, name: First, alpha3: qaa, message_id: tongue-1, at: 10.7213317s}
      - language: {id: old-tongue, alpha3: qab, at: 10s}
  - city: {id: town, name: First, country: land, region: {id: shire, name: Shire}, message_id: town-1, at: 10.7213317s}
  - currency: {id: rival, code: XAA, at: 20s}
  - archive: {currency: old-coin}
  - archive: {language: old-tongue}
  - traffic: {events: 300, profile: clean}
  - burst:
      - traffic: {events: 100, profile: clean}
      - fault: upgrade
      - traffic: {events: 300, profile: clean, over: 3s}
  - burst:
      - country: {id: land, name: Repeat, message_id: land-1}
      - currency: {id: coin, name: Repeat, message_id: coin-1}
      - language: {id: tongue, name: Repeat, message_id: tongue-1}
      - city: {id: town, name: Repeat, message_id: town-1}
  - expect: {country: land, outcome: skipped-duplicate, fields: {name: First}, rule: R2}
  - expect: {city: town, outcome: skipped-duplicate, fields: {name: First}, rule: R2}
  # Older by less than a millisecond.
  - burst:
      - country: {id: land, name: Older, at: 10.7211s}
      - currency: {id: coin, name: Older, at: 10.7211s}
      - language: {id: tongue, name: Older, at: 10.7211s}
      - city: {id: town, name: Older, at: 10.7211s}
  - burst:
      - currency: {id: old-coin, name: Older, at: 5s}
      - language: {id: old-tongue, name: Back}
      - country: {id: newcomer, alpha2: XA}
      - city: {id: village, country: abroad, region: shire}
  - expect: {currency: old-coin, outcome: skipped-stale, fields: {archived: true}, rule: R4}
  - expect: {language: old-tongue, outcome: auto-restored, rule: R8}
  - expect: {country: newcomer, outcome: conflict, rule: R6}
  - expect: {city: village, outcome: conflict, rule: R7}
  - currency: {id: coin, code: XAC}
  - replay: {currency: rival}
  - expect: {currency: rival, outcome: created, rule: R6}

name: a dead letter is replayed as it is, rejected again, and replayed a second time after the fix
covers: [A4]
tags: [flows]
steps:
  - burst:
      - country: {id: land, alpha2: XA}
      - currency: {id: coin, code: XAA}
      - language: {id: tongue, alpha3: qaa}
  - burst:
      - country: {id: rival-land, name: Côte d’Ivoire, alpha2: XA, alpha3: XAB, at: 2026-03-01T15:30:20.1234560+05:30}
      - currency: {id: rival-coin, name: Тенге, code: XAA, symbol: ₸}
      - language: {id: rival-tongue, name: 日本語, alpha3: qaa}
  - replay: all
  - expect: {country: rival-land, outcome: conflict, exists: false, checkpoint: Conflict, rule: R6}
  - burst:
      - country: {id: land, alpha2: XB}
      - currency: {id: coin, code: XBB}
      - language: {id: tongue, alpha3: qbb}
  - replay: all
  - expect: {country: rival-land, fields: {name: Côte d’Ivoire, alpha3: XAB}, checkpoint: Synced, published: 1, rule: R6}
  - expect: {currency: rival-coin, fields: {name: Тенге, symbol: ₸}, checkpoint: Synced, published: 1, rule: R6}
  - expect: {language: rival-tongue, fields: {name: 日本語}, checkpoint: Synced, published: 1, rule: R6}
  # The same record meets a second conflict, this time as an update.
  - currency: {id: rival-coin, name: Other, code: XBB}
  - expect: {currency: rival-coin, outcome: conflict, fields: {name: Тенге}, checkpoint: Conflict, rule: R6}

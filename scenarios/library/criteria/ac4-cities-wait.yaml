name: cities are seen waiting, and appear at their newest once their country comes
covers: [AC4]
tags: [criteria]
steps:
  - city: {id: oslo, name: Kristiania, country: norway, region: {id: viken, name: Viken}, at: 20s}
  - expect: {city: oslo, outcome: waiting, exists: false, published: 0, rule: R5}
  - expect: {region: viken, exists: false, rule: R5}
  - burst:
      - city: {id: oslo, name: Oslo, region: {id: viken, name: Viken}, at: 30s}
      - city: {id: oslo, name: Christiania, region: {id: viken, name: Viken}, at: 10s}
      - city: {id: bergen, name: Bergen, country: norway, at: 10s}
  - country: {id: norway, name: Norway, alpha2: NO, at: 5s}
  - expect: {country: norway, outcome: created, rule: R5}
  - expect: {city: bergen, exists: true, rule: R5, ruling: true}
  - drain
  - expect: {city: oslo, fields: {name: Oslo, country: norway, region: viken, at: 30s},
             checkpoint: Synced, rule: R5}
  - expect: {city: bergen, outcome: created, published: 1, rule: R5}
  - expect: {region: viken, fields: {country: norway}, published: 1, rule: R5}

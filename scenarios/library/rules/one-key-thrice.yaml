name: three events on one key in one batch
covers: [AC2, R4, R10, A1]
tags: [flows]
steps:
  - burst:
      - country: {id: tr, name: Turkey, alpha2: TR, at: 1s}
      - country: {id: tr, name: Türkiye, at: 3s}
      - country: {id: tr, name: Turkiye, at: 2s}
  - expect: {country: tr, fields: {name: Türkiye, at: 3s}, published: 2, rule: R4}

name: a resync with the original times changes and publishes nothing (A6)
covers: [AC8, R4, R13]
steps:
  - country: {id: japan, name: Japan, alpha2: JP}
  - city: {id: kyoto, name: 京都市, country: japan, region: {id: kansai, name: 関西}}
  - language: {id: japanese, name: Japanese, alpha2: ja}
  - language: {id: ainu, name: Ainu, alpha3: ain}
  - delete: {language: ainu}
  - resync: {do: full, created_at: original}
  - expect: {country: japan, outcome: skipped-stale, published: 1, rule: R4}
  - expect: {city: kyoto, outcome: skipped-stale, published: 1, rule: R4}
  - expect: {candidates: [{language: ainu}], rule: R13, ruling: true}
  - resync: {do: full, created_at: original, message_ids: original}
  - expect: {language: japanese, published: 1, rule: R2}
  - expect: {candidates: [{language: ainu}], rule: R13, ruling: true}

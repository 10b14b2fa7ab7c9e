name: records of every handbook are archived and restored by an event, twice
covers: [A3]
tags: [flows]
steps:
  - burst:
      - country: {id: land, alpha2: XA}
      - currency: {id: coin, code: XAA}
      - language: {id: tongue, alpha3: qaa}
  - city: {id: town, country: land, region: {id: shire, name: Shire}}
  - burst: &archive
      - archive: {city: town}
      - archive: {region: shire}
      - archive: {country: land}
      - archive: {currency: coin}
      - archive: {language: tongue}
  - country: {id: land}
  - burst: &others
      - currency: {id: coin}
      - language: {id: tongue}
      - city: {id: town, region: {id: shire, name: Shire}}
  - burst: *archive
  - country: {id: land}
  - burst: *others
  - expect: {country: land, outcome: auto-restored, fields: {archived: false}, rule: R8}
  - expect: {currency: coin, outcome: auto-restored, fields: {archived: false}, rule: R8}
  - expect: {language: tongue, outcome: auto-restored, fields: {archived: false}, rule: R8}
  - expect: {city: town, outcome: auto-restored, fields: {archived: false}, rule: R8}
  - expect: {region: shire, fields: {archived: false}, rule: R9}
  # A restored record holds its code again.
  - currency: {id: rival, code: XAA}
  - expect: {currency: rival, outcome: conflict, rule: R6}

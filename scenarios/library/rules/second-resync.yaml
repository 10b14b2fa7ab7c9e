name: a second resync names what was deleted since the first, and a third what is still not archived
covers: [A6]
tags: [flows]
steps:
  - burst:
      - country: {id: land, alpha2: XA}
      - country: {id: lost-land, alpha2: XB}
      - currency: {id: coin, code: XAA}
      - currency: {id: lost-coin, code: XBB}
      - language: {id: tongue, alpha3: qaa}
      - language: {id: lost-tongue, alpha3: qbb}
  - burst:
      - city: {id: town, country: land, region: {id: shire, name: Shire}}
      - city: {id: lost-town, country: land, region: {id: lost-shire, name: Lost}}
  - resync: full
  - expect: {candidates: [], rule: R13}
  - delete: {city: lost-town}
  - delete: {country: lost-land}
  - delete: {currency: lost-coin}
  - delete: {language: lost-tongue}
  - resync: {do: full, created_at: original}
  - expect:
      rule: R13
      candidates: [{country: lost-land}, {region: lost-shire}, {city: lost-town}, {currency: lost-coin}, {language: lost-tongue}]
  - archive: {city: lost-town}
  - archive: {currency: lost-coin}
  - language: {id: lost-tongue}
  - resync: full
  - expect: {candidates: [{country: lost-land}, {region: lost-shire}], rule: R13}

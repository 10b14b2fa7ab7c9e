name: a record deleted in Talent lives on until a resync names it and a person archives it (A6)
covers: [AC8, R13, A6]
tags: [flows]
steps:
  - country: {id: croatia, name: Croatia, alpha2: HR}
  - city: {id: split, name: Split, country: croatia, region: {id: dalmatia, name: Dalmatia}}
  - city: {id: dvigrad, name: Dvigrad, country: croatia}
  - currency: {id: euro, name: Euro, code: EUR}
  - currency: {id: kuna, name: Kuna, code: HRK}
  - delete: {currency: kuna}
  - delete: {city: dvigrad}
  - resync: full
  - expect: {candidates: [{currency: kuna}, {city: dvigrad}], rule: R13}
  - expect: {currency: kuna, fields: {archived: false}, published: 1, rule: R13}
  - archive: {currency: kuna}
  - resync: full
  - expect: {candidates: [{city: dvigrad}], rule: R13}

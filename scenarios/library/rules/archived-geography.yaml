name: an archived country still takes cities, and a city restores its archived region
covers: [AC5, AC6, R5, R9, A3]
tags: [flows]
steps:
  - country: {id: italy, name: Italy, alpha2: IT}
  - city: {id: rome, name: Roma, country: italy, region: {id: lazio, name: Lazio}}
  - archive: {region: lazio}
  - city: {id: latina, name: Latina, country: italy, region: lazio}
  - expect: {region: lazio, fields: {archived: false}, rule: R9}
  - archive: {country: italy}
  - city: {id: milan, name: Milano, country: italy}
  - expect: {city: milan, outcome: created, rule: R5, ruling: true}
  - restore: {country: italy}
  - expect: {country: italy, fields: {archived: false}, rule: R12}

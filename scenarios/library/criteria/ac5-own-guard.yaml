name: a region keeps its own time, which moves even when nothing is published
covers: [AC5]
tags: [criteria]
steps:
  - country: {id: spain, name: Spain, alpha2: ES, at: 1s}
  - city: {id: vigo, country: spain, region: {id: galicia, name: Galicia}, at: 10s}
  - city: {id: lugo, country: spain, region: {id: galicia, name: Galicia}, at: 30s}
  - city: {id: ferrol, country: spain, region: {id: galicia, name: Galiza}, at: 20s}
  - expect: {region: galicia, fields: {name: Galicia}, published: 1, rule: R9}
  - expect: {city: ferrol, outcome: created, fields: {region: galicia}, rule: R9}
  - city: {id: ourense, country: spain, region: {id: galicia, name: Tied}, at: 30s}
  - expect: {region: galicia, fields: {name: Galicia}, published: 1, rule: R9}
  - burst:
      - city: {id: gijon, country: spain, region: {id: asturias, name: Asturias}, at: 40s}
      - city: {id: oviedo, country: spain, region: {id: asturias, name: Asturias}, at: 41s}
      - city: {id: aviles, country: spain, region: {id: asturias, name: Asturias}, at: 42s}
  - expect: {region: asturias, fields: {name: Asturias}, published: 1, rule: R9}

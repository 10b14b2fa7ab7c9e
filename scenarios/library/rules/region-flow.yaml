name: a region is published only when it changes, yet its time always advances
covers: [AC5, R9, step-7]
tags: [flows]
steps:
  - country: {id: norway, name: Norway, alpha2: NO, at: 1s}
  - city: {id: bergen, country: norway, region: {id: west, name: Vestland}, at: 10s}
  - city: {id: voss, country: norway, region: {id: west, name: Vestland}, at: 30s}
  - expect: {region: west, published: 1, rule: R9}
  # The city is fresh, but its word on the region is older than the last one.
  - city: {id: odda, country: norway, region: {id: west, name: Hordaland}, at: 20s}
  - expect: {city: odda, outcome: created, fields: {region: west}}
  - expect: {region: west, fields: {name: Vestland}, published: 1, rule: R9}
  - city: {id: odda, region: {id: west, name: Vestland fylke}, at: 40s}
  - expect: {region: west, fields: {name: Vestland fylke, at: 40s}, published: 2, rule: R9}

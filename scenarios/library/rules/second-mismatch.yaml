name: a region's change of country is rejected each time, and its city applies once Talent is mended
covers: [A5]
tags: [flows]
steps:
  - burst:
      - country: {id: north, alpha2: XA}
      - country: {id: south, alpha2: XB}
  - city: {id: town, name: First, country: north, region: {id: shire, name: Shire}}
  - city: {id: town, name: Moved, country: south, region: {id: shire, name: Moved}}
  - replay: {city: town}
  - expect: {city: town, dead_letter: geo-mismatch, fields: {name: First}, checkpoint: Conflict, rule: R7}
  - city: {id: town, name: Mended, country: north, region: {id: shire, name: Shire}}
  - expect: {city: town, outcome: updated, checkpoint: Synced, rule: R8}
  - city: {id: village, country: south, region: {id: shire, name: Shire}}
  - expect: {city: village, dead_letter: geo-mismatch, exists: false, checkpoint: Conflict, rule: R7}
  - expect: {region: shire, fields: {name: Shire, country: north}, published: 1, rule: R7}

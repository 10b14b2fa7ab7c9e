name: a region cannot change country, and its city is refused with it (A5)
covers: [AC7, R7, A5]
tags: [flows]
steps:
  - country: {id: france, name: France, alpha2: FR, at: 1s}
  - country: {id: germany, name: Germany, alpha2: DE, at: 1s}
  - city: {id: colmar, name: Colmar, country: france, region: {id: alsace, name: Alsace}, at: 20s}
  - city: {id: colmar, name: Kolmar, country: germany, region: {id: alsace, name: Elsass}, at: 30s}
  - expect: {city: colmar, outcome: conflict, dead_letter: geo-mismatch, checkpoint: Conflict, rule: R7}
  - expect: {city: colmar, fields: {name: Colmar, country: france}, published: 1, rule: R7}
  - expect: {region: alsace, fields: {name: Alsace, country: france}, published: 1, rule: R7}
  # It is checked even when the region part is stale.
  - city: {id: kehl, name: Kehl, country: germany, region: alsace, at: 10s}
  - expect: {city: kehl, exists: false, dead_letter: geo-mismatch, rule: R7}
  - city: {id: colmar, country: germany, at: 40s}
  - expect: {city: colmar, outcome: updated, fields: {country: germany}, rule: R7, ruling: true}

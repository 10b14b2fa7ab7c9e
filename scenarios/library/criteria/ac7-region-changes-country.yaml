name: a region cannot change country, even in an event that is stale for it, or once it is archived
covers: [AC7]
tags: [criteria]
steps:
  - country: {id: france, name: France, alpha2: FR, at: 1s}
  - country: {id: italy, name: Italy, alpha2: IT, at: 1s}
  - city: {id: nice, name: Nice, country: france, region: {id: riviera, name: Riviera}, at: 20s}
  - city: {id: nice, name: Nizza, country: italy, region: {id: riviera, name: Costa}, at: 30s}
  - expect: {city: nice, outcome: conflict, dead_letter: geo-mismatch, checkpoint: Conflict,
             fields: {name: Nice, country: france, at: 20s}, published: 1, rule: R7}
  - city: {id: sanremo, name: Sanremo, country: italy, region: {id: riviera, name: Riviera}, at: 10s}
  - expect: {city: sanremo, outcome: conflict, dead_letter: geo-mismatch, checkpoint: Conflict,
             exists: false, published: 0, rule: R7}
  - expect: {region: riviera, fields: {name: Riviera, country: france}, published: 1, rule: R7}
  - archive: {region: riviera}
  - city: {id: sanremo, region: {id: riviera, name: Riviera}, at: 40s}
  - expect: {city: sanremo, outcome: conflict, exists: false, rule: R7}

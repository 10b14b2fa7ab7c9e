name: a region first seen under the wrong country stays there
covers: [AC7, R7]
description: >
  A hole in the use case: the correction is itself a change of country, and archiving does not free the
  region. The way out is a new region id in Talent; then archive the old region.
steps:
  - country: {id: slovakia, name: Slovakia, alpha2: SK}
  - country: {id: slovenia, name: Slovenia, alpha2: SI}
  - city: {id: maribor, name: Maribor, country: slovakia, region: {id: drava, name: Drava}}
  - city: {id: maribor, country: slovenia, region: drava}
  - expect: {city: maribor, dead_letter: geo-mismatch, fields: {country: slovakia}, rule: R7}
  - archive: {region: drava}
  - replay: {city: maribor}
  - expect: {city: maribor, outcome: conflict, rule: R7}
  - city: {id: maribor, country: slovenia, region: {id: drava-2, name: Drava}}
  - expect: {city: maribor, fields: {country: slovenia, region: drava-2}, checkpoint: Synced, rule: R7, ruling: true}
  - expect: {region: drava, fields: {country: slovakia, archived: true}, rule: R7}

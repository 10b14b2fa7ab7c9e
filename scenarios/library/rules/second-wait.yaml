name: a city waits for one country and later for another, and its dead letter is replayed twice
covers: [A2]
tags: [flows]
steps:
  - city: {id: town, name: First, country: north, at: 10s}
  - country: {id: north, alpha2: XA}
  - drain
  - city: {id: town, name: Second, country: south, at: 20s}
  - city: {id: village, country: south, region: {id: shire, name: Shire}, at: 20s}
  - drain
  - expect: {city: town, dead_letter: country-not-found, fields: {name: First}, checkpoint: DeadLettered, rule: R5}
  - replay: {city: village}
  - country: {id: south, alpha2: XB}
  - drain
  - expect: {city: village, exists: true, checkpoint: Synced, rule: R5}
  - expect: {region: shire, fields: {country: south}, rule: R9}
  - replay: {city: town}
  - expect: {city: town, fields: {name: Second, country: south}, checkpoint: Synced, rule: R5}

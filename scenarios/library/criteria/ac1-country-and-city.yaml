name: a country and its city are created, then overwritten in full
covers: [AC1]
tags: [criteria]
steps:
  - country: {id: norway, name: Norway, alpha2: no, alpha3: nor, numeric: 578, at: 10s}
  - expect: {country: norway, outcome: created, published: 1, checkpoint: Synced, rule: R8,
             fields: {name: Norway, alpha2: NO, alpha3: NOR, numeric: 578, archived: false, at: 10s}}
  - country: {id: norway, name: Norge, alpha2: NO, alpha3: null, at: 20s, message_id: renamed}
  - expect: {country: norway, outcome: updated, published: 2, last_event_id: renamed, rule: R8,
             fields: {name: Norge, alpha3: null, numeric: null, at: 20s}}
  - city: {id: oslo, name: Christiania, country: norway, time_zone: Europe/Oslo, at: 30s}
  - expect: {city: oslo, outcome: created, published: 1, checkpoint: Synced, rule: R8,
             fields: {name: Christiania, country: norway, time_zone: Europe/Oslo, at: 30s}}
  - city: {id: oslo, name: Oslo, at: 40s}
  - expect: {city: oslo, outcome: updated, published: 2, rule: R8,
             fields: {name: Oslo, time_zone: null, archived: false, at: 40s}}

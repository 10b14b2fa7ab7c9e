name: older and tied events leave a country and a city as they are
covers: [AC2]
tags: [criteria]
steps:
  - country: {id: norway, name: Norge, alpha2: NO, at: 20s}
  - country: {id: norway, name: Norway, at: 10s, message_id: older}
  - expect: {country: norway, outcome: skipped-stale, fields: {name: Norge, at: 20s}, published: 1,
             last_event_id: older, checkpoint: Synced, rule: R4}
  - country: {id: norway, name: Noreg, at: 20s}
  - expect: {country: norway, outcome: skipped-stale, fields: {name: Norge}, published: 1, rule: R4}
  - city: {id: oslo, name: Oslo, country: norway, at: 40s}
  - city: {id: oslo, name: Kristiania, at: 40s}
  - city: {id: oslo, name: Christiania, region: {id: akershus, name: Akershus}, at: 30s,
           message_id: older-city}
  - expect: {city: oslo, outcome: skipped-stale, fields: {name: Oslo, region: null, at: 40s},
             published: 1, last_event_id: older-city, rule: R4}
  - expect: {region: akershus, exists: false, rule: R4, ruling: true}
  - expect: {metric: stale_events, at_least: 4, rule: R4}

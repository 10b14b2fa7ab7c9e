name: an older or equally old event rolls nothing back (A1)
covers: [AC2, R4, A1]
tags: [flows]
steps:
  - country: {id: norway, name: Norge, alpha2: NO, at: 20s}
  - country: {id: norway, name: Norway, at: 10s, message_id: older}
  - expect: {country: norway, outcome: skipped-stale, fields: {name: Norge, at: 20s}, published: 1, rule: R4}
  - expect: {country: norway, last_event_id: older, rule: R4}
  - country: {id: norway, name: Noreg, at: 20s, message_id: tie}
  - expect: {country: norway, outcome: skipped-stale, fields: {name: Norge}, last_event_id: tie, published: 1, rule: R4}
  - expect: {metric: stale_events, at_least: 2, rule: R4}

name: an event without its time does not apply, and the next one does
covers: [AC1]
tags: [criteria]
steps:
  - currency: {id: euro, name: Euro, code: EUR, at: 10s}
  - currency: {id: euro, name: Timeless, absent: [created_at]}
  - expect: {currency: euro, fields: {name: Euro, at: 10s}, published: 1, rule: R3}
  - currency: {id: euro, name: Evro, at: 30s}
  - expect: {currency: euro, fields: {name: Evro, at: 30s}, checkpoint: Synced, rule: R8}

name: an event is compared with the replica, not with a later one that was rejected
covers: [AC2]
tags: [criteria]
steps:
  - currency: {id: euro, name: Euro, code: EUR, at: 5s}
  - currency: {id: lev, name: Lev, code: BGN, at: 10s}
  - currency: {id: lev, name: Rejected, code: EUR, at: 30s}
  - currency: {id: lev, name: Bulgarian lev, code: BGN, at: 20s}
  - expect: {currency: lev, outcome: updated, fields: {name: Bulgarian lev, at: 20s}, rule: R4}
  - currency: {id: lev, name: Stale and clashing, code: EUR, at: 15s}
  - expect: {currency: lev, outcome: skipped-stale, checkpoint: Synced, rule: R4}

name: a fresh event restores an archived record, and a stale one does not (A3)
covers: [AC6, R8, R12, A3]
tags: [flows]
steps:
  - currency: {id: lari, name: Lari, code: GEL, at: 20s}
  - archive: {currency: lari}
  - expect: {currency: lari, fields: {archived: true, at: 20s}}
  - expect: {currency: lari, published: 2, rule: R12, ruling: true}
  - currency: {id: lari, at: 10s}
  - expect: {currency: lari, outcome: skipped-stale, fields: {archived: true}, rule: R4}
  - currency: {id: lari, name: Georgian lari, at: 30s}
  - expect: {currency: lari, outcome: auto-restored, fields: {name: Georgian lari, archived: false}, rule: R8}
  - expect: {metric: auto_restores, at_least: 1, rule: R8}

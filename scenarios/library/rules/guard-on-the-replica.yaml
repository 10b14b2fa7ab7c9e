name: a rejected event does not make an older valid one stale
covers: [AC2, AC7, R4, A1]
tags: [flows]
steps:
  - currency: {id: euro, name: Euro, code: EUR, at: 1s}
  - currency: {id: kuna, name: Kuna, code: HRK, at: 10s}
  - currency: {id: kuna, code: EUR, at: 30s}
  - expect: {currency: kuna, outcome: conflict, checkpoint: Conflict}
  - currency: {id: kuna, name: Croatian kuna, code: HRK, at: 20s}
  - expect: {currency: kuna, outcome: updated, fields: {name: Croatian kuna, at: 20s}, rule: R4}

name: a currency is created, overwritten, and published again when nothing but the time is new
covers: [AC1]
tags: [criteria]
steps:
  - currency: {id: dollar, name: Dollar, code: aud, numeric: 036, symbol: A$, at: 10s}
  - expect: {currency: dollar, outcome: created, published: 1, checkpoint: Synced, rule: R8,
             fields: {code: AUD, numeric: 036, symbol: A$, archived: false, at: 10s}}
  - currency: {id: dollar, name: Австралийский доллар, code: AUD, at: 20s}
  - expect: {currency: dollar, outcome: updated, published: 2, rule: R8,
             fields: {name: Австралийский доллар, numeric: null, symbol: null, at: 20s}}
  - currency: {id: dollar, at: 30s}
  - expect: {currency: dollar, outcome: updated, published: 3, fields: {at: 30s}, rule: R8}

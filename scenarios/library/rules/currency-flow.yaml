name: a currency is created, normalised and overwritten
covers: [AC1, R3, R8, step-6]
tags: [flows]
steps:
  - currency: {id: lek, name: Lek, code: all, numeric: 008, symbol: L}
  - expect: {currency: lek, outcome: created, fields: {code: ALL, numeric: 008, symbol: L}, checkpoint: Synced}
  - currency: {id: lek, name: Albanian lek, extra: {Numeric: 8}}
  - expect: {currency: lek, outcome: updated, fields: {numeric: 008, symbol: null}, rule: R3, ruling: true}

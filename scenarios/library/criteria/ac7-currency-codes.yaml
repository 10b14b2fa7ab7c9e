name: a currency cannot move to a taken code, in any letter case
covers: [AC7]
tags: [criteria]
steps:
  - currency: {id: euro, name: Euro, code: EUR, numeric: 978, at: 10s}
  - currency: {id: lev, name: Lev, code: BGN, at: 10s}
  - currency: {id: lev, name: Changed, code: eur, at: 20s}
  - expect: {currency: lev, outcome: conflict, dead_letter: iso-conflict, checkpoint: Conflict,
             fields: {name: Lev, code: BGN, at: 10s}, published: 1, rule: R6}
  - currency: {id: lev, name: Bulgarian lev, code: BGN, at: 40s}
  - expect: {currency: lev, outcome: updated, checkpoint: Synced, published: 2, rule: R6}

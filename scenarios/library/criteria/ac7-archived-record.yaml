name: an archived record frees its code, and cannot come back while that is taken
covers: [AC7]
tags: [criteria]
steps:
  - currency: {id: old-leu, name: Old leu, code: RON, at: 10s}
  - archive: {currency: old-leu}
  - currency: {id: new-leu, name: New leu, code: RON, at: 20s}
  - expect: {currency: new-leu, outcome: created, published: 1, rule: R6}
  - currency: {id: old-leu, name: Back again, at: 30s}
  - expect: {currency: old-leu, outcome: conflict, dead_letter: iso-conflict, checkpoint: Conflict,
             fields: {name: Old leu, at: 10s}, rule: R6}

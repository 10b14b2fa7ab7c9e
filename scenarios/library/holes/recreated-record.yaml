name: a record recreated under a new id clashes with its ghost until that is archived
covers: [AC7, AC8, R6, R12, R13]
description: >
  A hole in the use case: Talent sends nothing when it deletes. The way out is a resync, which names the
  ghost; then archive the ghost and replay the dead letter.
steps:
  - currency: {id: old-peso, name: Peso, code: MXN}
  - delete: {currency: old-peso}
  - currency: {id: new-peso, name: Mexican peso, code: MXN}
  - expect: {currency: new-peso, outcome: conflict, dead_letter: iso-conflict, rule: R6}
  - resync: full
  - expect: {candidates: [{currency: old-peso}], rule: R13}
  - archive: {currency: old-peso}
  - replay: {currency: new-peso}
  - expect: {currency: new-peso, fields: {code: MXN, archived: false}, checkpoint: Synced, rule: R6}
  # The ghost cannot come back while its code is taken, by either road.
  - restore: {currency: old-peso}
  - expect: {action: refused, rule: R12, ruling: true}
  - currency: {id: old-peso}
  - expect: {currency: old-peso, outcome: conflict, fields: {archived: true}, rule: R6}

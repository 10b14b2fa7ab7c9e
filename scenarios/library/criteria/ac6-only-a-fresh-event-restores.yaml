name: a newer event restores an archived <kind>, though a stale or repeated one does not
covers: [AC6]
tags: [criteria]
examples:
  - {kind: currency, field: code, code: PEN}
  - {kind: language, field: alpha3, code: que}
steps:
  - <kind>: {id: andean, name: Andean, <field>: <code>, at: 20s, message_id: first}
  - archive: {<kind>: andean}
  - expect: {<kind>: andean, fields: {archived: true, at: 20s}, published: 2, rule: R12, ruling: true}
  - <kind>: {id: andean, <field>: <code>, at: 10s}
  - expect: {<kind>: andean, outcome: skipped-stale, rule: R4}
  - <kind>: {id: andean, <field>: <code>, at: 25s, message_id: first}
  - expect: {<kind>: andean, outcome: skipped-duplicate, rule: R2}
  - <kind>: {id: andean, <field>: <code>, at: 30s}
  - expect: {<kind>: andean, outcome: auto-restored, fields: {archived: false, at: 30s},
             checkpoint: Synced, rule: R8}
  - expect: {metric: auto_restores, at_least: 1, rule: R8}

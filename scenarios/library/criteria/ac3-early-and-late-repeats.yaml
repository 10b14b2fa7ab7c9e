name: a repeat changes no <kind>, whether it comes at once or after other events
covers: [AC3]
tags: [criteria]
examples:
  - {kind: currency, field: code, code: CLP}
  - {kind: language, field: alpha3, code: spa}
steps:
  - burst:
      - <kind>: {id: chilean, name: First, <field>: <code>, at: 10s, message_id: first}
      - <kind>: {id: chilean, name: At once, <field>: <code>, at: 15s, message_id: first}
  - expect: {<kind>: chilean, fields: {name: First, at: 10s}, published: 1, rule: R2}
  - <kind>: {id: chilean, name: Second, <field>: <code>, at: 20s, message_id: second}
  - <kind>: {id: chilean, name: Late, <field>: <code>, at: 30s, message_id: first}
  - expect: {<kind>: chilean, outcome: skipped-duplicate, fields: {name: Second, at: 20s},
             published: 2, last_event_id: second, rule: R2}

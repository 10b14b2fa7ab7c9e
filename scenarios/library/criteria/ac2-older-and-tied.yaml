name: older and tied events leave a <kind> as it is, and a newer one applies
covers: [AC2]
tags: [criteria]
examples:
  - {kind: currency, field: code, code: NOK}
  - {kind: language, field: alpha3, code: nor}
steps:
  - <kind>: {id: norsk, name: Current, <field>: <code>, at: 30s}
  - <kind>: {id: norsk, name: Oldest, <field>: <code>, at: 10s}
  - <kind>: {id: norsk, name: Older, <field>: <code>, at: 20s}
  - <kind>: {id: norsk, name: Tied, <field>: <code>, at: 30s, message_id: tied}
  - expect: {<kind>: norsk, outcome: skipped-stale, fields: {name: Current, at: 30s}, published: 1,
             last_event_id: tied, rule: R4}
  - <kind>: {id: norsk, name: Newer, <field>: <code>, at: 30s2ms}
  - expect: {<kind>: norsk, outcome: updated, fields: {name: Newer}, published: 2, rule: R4}

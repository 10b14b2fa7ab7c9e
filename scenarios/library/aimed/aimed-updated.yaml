name: a <handbook> is updated, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
examples:
  - {handbook: country, field: alpha2, code: XA}
  - {handbook: currency, field: code, code: XAA}
  - {handbook: language, field: alpha3, code: qaa}
steps:
  - <handbook>: {id: one, name: First, <field>: <code>, at: 10s}
  - burst:
      - <handbook>: {id: one, name: Second, <field>: <code>, at: 20s, message_id: first}
      - fault: strike-each-point
  - expect: {<handbook>: one, outcome: updated}
  - <handbook>: {id: one, name: Repeat, <field>: <code>, at: 30s, message_id: first}

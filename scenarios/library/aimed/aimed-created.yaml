name: a <handbook> is created, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
description: The repeat at the end shows whether the mark was saved with the record.
examples:
  - {handbook: country, field: alpha2, code: XA}
  - {handbook: currency, field: code, code: XAA}
  - {handbook: language, field: alpha3, code: qaa}
steps:
  - burst:
      - <handbook>: {id: one, name: First, <field>: <code>, at: 20s, message_id: first}
      - fault: strike-each-point
  - expect: {<handbook>: one, outcome: created}
  - <handbook>: {id: one, name: Repeat, <field>: <code>, at: 30s, message_id: first}

name: a <kind> cannot take the <code> of another
covers: [AC7]
tags: [criteria]
description: An example for each optional code, as a contract may lack any of them.
examples:
  - {kind: country, field: alpha2, first: NE, second: NG, code: alpha3, value: ner, held: NER}
  - {kind: country, field: alpha2, first: NE, second: NG, code: numeric, value: 562, held: 562}
  - {kind: currency, field: code, first: EUR, second: BGN, code: numeric, value: 978, held: 978}
  - {kind: language, field: alpha3, first: deu, second: swg, code: alpha2, value: DE, held: de}
steps:
  - <kind>: {id: holder, name: Holder, <field>: <first>, <code>: <held>}
  - <kind>: {id: rival, name: Rival, <field>: <second>, <code>: <value>}
  - expect: {<kind>: rival, outcome: conflict, dead_letter: iso-conflict, checkpoint: Conflict,
             exists: false, published: 0, rule: R6}
  - expect: {metric: dlq, at_least: 1, rule: R6}

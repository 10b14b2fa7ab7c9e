name: a country cannot take the code of another, though a currency can
covers: [AC7]
tags: [criteria]
steps:
  - country: {id: niger, name: Niger, alpha2: NE, alpha3: NER, numeric: 562}
  - country: {id: nigeria, name: Nigeria, alpha2: NE}
  - expect: {country: nigeria, outcome: conflict, dead_letter: iso-conflict, checkpoint: Conflict,
             exists: false, published: 0, rule: R6}
  - expect: {country: niger, fields: {alpha2: NE, archived: false}, published: 1, rule: R6}
  - expect: {metric: dlq, at_least: 1, rule: R6}
  - currency: {id: namesake, name: Same codes in another handbook, code: NER, numeric: 562}
  - expect: {currency: namesake, outcome: created, rule: R6}

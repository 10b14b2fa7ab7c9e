name: a MessageId repeats within its handbook, and not across handbooks
covers: [AC3]
tags: [criteria]
steps:
  - currency: {id: peso, name: Peso, code: CLP, message_id: shared}
  - language: {id: spanish, name: Spanish, alpha3: spa, message_id: shared}
  - expect: {language: spanish, outcome: created, published: 1, rule: R2}
  - language: {id: aymara, name: Aymara, alpha3: aym, message_id: shared}
  - expect: {language: aymara, exists: false, published: 0, rule: R2}

name: a rejected message is no duplicate when it is sent again
covers: [AC3]
tags: [criteria]
steps:
  - currency: {id: escudo, name: Escudo, code: CLP, at: 10s}
  - currency: {id: peso, name: Peso, code: CLP, at: 20s, message_id: rejected}
  - currency: {id: escudo, code: CLE, at: 30s}
  - currency: {id: peso, name: Peso, code: CLP, at: 20s, message_id: rejected}
  - expect: {currency: peso, outcome: created, published: 1, rule: R2}
  - language: {id: aymara, alpha3: aym, absent: [name], message_id: incomplete}
  - language: {id: aymara, name: Aymara, alpha3: aym, message_id: incomplete}
  - expect: {language: aymara, outcome: created, published: 1, rule: R2}

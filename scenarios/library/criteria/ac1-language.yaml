name: a language is created with its codes in lower case, then overwritten
covers: [AC1]
tags: [criteria]
steps:
  - language: {id: kazakh, name: Kazakh, alpha2: KK, alpha3: KAZ, at: 10s}
  - expect: {language: kazakh, outcome: created, published: 1, checkpoint: Synced, rule: R3,
             fields: {name: Kazakh, alpha2: kk, alpha3: kaz, archived: false, at: 10s}}
  - language: {id: kazakh, name: Қазақ тілі, alpha3: kaz, at: 20s}
  - expect: {language: kazakh, outcome: updated, published: 2, rule: R8,
             fields: {name: Қазақ тілі, alpha2: null, at: 20s}}

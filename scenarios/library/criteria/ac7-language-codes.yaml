name: a language cannot take a code of another, while absent codes never clash
covers: [AC7]
tags: [criteria]
steps:
  - language: {id: german, name: German, alpha2: de, alpha3: deu}
  - language: {id: bavarian, name: Bavarian, alpha3: bar}
  - language: {id: swabian, name: Swabian, alpha3: swg}
  - expect: {language: swabian, outcome: created, rule: R6}
  - language: {id: saxon, name: Saxon, alpha3: bar}
  - expect: {language: saxon, outcome: conflict, exists: false, rule: R6}

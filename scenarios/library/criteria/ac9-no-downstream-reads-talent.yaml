name: no downstream group holds a partition of Talent's topics
covers: [AC9]
tags: [criteria]
steps:
  - language: {id: romansh, name: Romansh, alpha3: roh}
  - expect: {talent_readers: none}

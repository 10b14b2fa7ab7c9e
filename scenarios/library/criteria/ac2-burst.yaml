name: the newest of a shuffled burst stands
covers: [AC2]
tags: [criteria]
steps:
  - burst:
      - language: {id: czech, name: Second, alpha3: ces, at: 20s}
      - language: {id: czech, name: Fourth, alpha3: ces, at: 40s}
      - language: {id: czech, name: First, alpha3: ces, at: 10s}
      - language: {id: czech, name: Third, alpha3: ces, at: 30s}
  - expect: {language: czech, fields: {name: Fourth, at: 40s}, rule: R4}

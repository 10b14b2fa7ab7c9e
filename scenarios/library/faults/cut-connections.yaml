name: database connections are cut in the middle of traffic
covers: [R10, R11]
steps:
  - traffic: {events: 600, profile: clean, faults: {cut-connections: 3}}
  - language: {id: klingon, name: Klingon, alpha3: qtl}
  - expect: {language: klingon, outcome: created, rule: R11}

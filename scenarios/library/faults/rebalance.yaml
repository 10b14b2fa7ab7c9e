name: instances join and leave in the middle of traffic
covers: [R10]
steps:
  - burst:
      - traffic: {events: 200, profile: clean}
      - fault: add-instance
      - traffic: {events: 400, profile: clean, over: 2s}
      - fault: remove-instance
      - traffic: {events: 200, profile: clean}
  - language: {id: klingon, name: Klingon, alpha3: qtl}
  - expect: {language: klingon, outcome: created, rule: R10}

name: what is sent while the sync is dead applies when it starts again
covers: [R10]
steps:
  - country: {id: iceland, name: Iceland, alpha2: IS}
  - traffic: {events: 200, profile: clean, world: dense, faults: {kill: 1}}
  - fault: kill
  - city: {id: reykjavik, name: Reykjavík, country: iceland}
  - fault: start
  - expect: {city: reykjavik, outcome: created, published: 1, rule: R10}

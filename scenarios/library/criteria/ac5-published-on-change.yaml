name: a region is published when it is created or renamed, and not otherwise
covers: [AC5]
tags: [criteria]
steps:
  - country: {id: russia, name: Россия, alpha2: RU, at: 1s}
  - city: {id: kazan, name: Казань, country: russia, region: {id: tatarstan, name: Татария}, at: 10s}
  - expect: {region: tatarstan, fields: {name: Татария, country: russia, archived: false},
             published: 1, rule: R9}
  - expect: {city: kazan, fields: {region: tatarstan}, rule: R9}
  - city: {id: arsk, name: Арск, country: russia, region: {id: tatarstan, name: Татария}, at: 20s}
  - expect: {region: tatarstan, published: 1, rule: R9}
  - city: {id: kazan, region: {id: tatarstan, name: Татарстан}, at: 30s}
  - expect: {region: tatarstan, fields: {name: Татарстан, at: 30s}, published: 2, rule: R9}
  - city: {id: kazan, at: 40s}
  - expect: {city: kazan, fields: {region: null}, rule: R8}
  - expect: {region: tatarstan, fields: {archived: false}, published: 2, rule: R9}
  - city: {id: arsk, region: {id: tatarstan, name: ТАТАРСТАН}, at: 50s}
  - expect: {region: tatarstan, fields: {name: ТАТАРСТАН}, published: 3, rule: R9}
  - city: {id: arsk, region: {id: tatarstan, name: яяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяяя}, at: 60s}
  - expect: {region: tatarstan, published: 4, rule: R3}

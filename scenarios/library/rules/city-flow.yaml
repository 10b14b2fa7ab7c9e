name: a city is created with its region, and then leaves it
covers: [AC1, AC5, R8, R9, step-6]
tags: [flows]
steps:
  - country: {id: ru, name: Россия, alpha2: RU}
  - city: {id: kazan, name: Казань, country: ru, region: {id: tatarstan, name: Татарстан}, time_zone: Europe/Moscow}
  - expect: {city: kazan, outcome: created, fields: {country: ru, region: tatarstan, time_zone: Europe/Moscow}}
  - expect: {region: tatarstan, fields: {name: Татарстан, country: ru, archived: false}, published: 1}
  - city: {id: kazan}
  - expect: {city: kazan, outcome: updated, fields: {region: null, time_zone: null}, rule: R8}
  - expect: {region: tatarstan, exists: true, published: 1}

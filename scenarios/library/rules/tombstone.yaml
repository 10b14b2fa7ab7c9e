name: a tombstone deletes nothing and blocks nothing
covers: [R3]
steps:
  - country: {id: ru, name: Россия, alpha2: RU, partition: 1}
  - raw: {topic: countries, key: ru, value: null, partition: 1}
  - expect: {country: ru, dead_letter: invalid-event, rule: R3, ruling: true}
  - country: {id: kz, name: Казахстан, alpha2: KZ, partition: 1}
  - expect: {country: ru, fields: {name: Россия, archived: false}, published: 1, rule: R3}
  - expect: {country: kz, outcome: created, rule: R3}

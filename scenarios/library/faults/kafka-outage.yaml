name: events that are saved while Kafka is down are published afterwards, in order
covers: [R10, R11]
steps:
  - country: {id: ghana, name: Gold Coast, alpha2: GH}
  - burst:
      - currency: {id: cedi, name: Cedi, code: GHS}
      - fault: {do: stop-kafka, after: committed}
  - archive: {country: ghana}
  # Talent's producer holds this one until Kafka is back.
  - country: {id: ghana, name: Ghana}
  - wait: 1s
  - fault: start-kafka
  - expect: {currency: cedi, exists: true, published: 1, rule: R11}
  - expect: {country: ghana, fields: {name: Ghana, archived: false}, rule: R11}

name: the old and the new build work side by side, and race
covers: [upgrade-rolling]
tags: [upgrade, servers, rolling]
description: >
  In each race both builds have read before either may write, unless one lock makes them take turns.
  A region that all cities give the same new name is then published twice, whichever writes first.
steps:
  - burst:
      - country: {id: north, name: First, alpha2: QX, message_id: north-1, partition: 0}
      - country: {id: east, name: First, alpha2: QY, message_id: east-1, partition: 1}
      - country: {id: south, name: First, alpha2: QZ, message_id: south-1, partition: 2}
  - city: {id: town, country: north, region: {id: common, name: Common}}
  - traffic: {events: 300, profile: clean}
  - city: {id: early, country: late}
  - burst:
      - fault: add-new-build
      - traffic: {events: 300, profile: clean, over: 3s}
  - country: {id: late, alpha2: QW}
  - drain
  - repeat:
      for: {name: [Second, Third]}
      steps:
        - burst:
            - fault: lock-replica
            - repeat:
                for: {n: [0, 1, 2]}
                steps:
                  - city: {id: <name>-<n>, country: north, region: {id: common, name: <name>}, partition: <n>}
            - fault: unlock-replica
  - burst:
      - fault: lock-replica
      - city: {id: port-0, country: north, region: {id: coast, name: Coast}, partition: 0}
      - city: {id: port-1, country: east, region: {id: coast, name: Coast}, partition: 1}
      - city: {id: port-2, country: south, region: {id: coast, name: Coast}, partition: 2}
      - fault: unlock-replica
  - repeat:
      for: {handbook: [country, currency, language], field: [alpha2, code, alpha3], code: [XA, XAA, qaa]}
      steps:
        - burst:
            - fault: lock-replica
            - <handbook>: {id: rival-0, <field>: <code>, partition: 0}
            - <handbook>: {id: rival-1, <field>: <code>, partition: 1}
            - <handbook>: {id: rival-2, <field>: <code>, partition: 2}
            - fault: unlock-replica
  # Each build gets a repeat of what the old one stored.
  - burst:
      - country: {id: north, name: Repeat, message_id: north-1, partition: 0}
      - country: {id: east, name: Repeat, message_id: east-1, partition: 1}
      - country: {id: south, name: Repeat, message_id: south-1, partition: 2}
  # The new build must also take over what the old one stores after the migration.
  - burst:
      - country: {id: north, name: Second, message_id: north-2, partition: 0}
      - country: {id: east, name: Second, message_id: east-2, partition: 1}
      - country: {id: south, name: Second, message_id: south-2, partition: 2}
  - burst:
      - traffic: {events: 100, profile: clean}
      - fault: remove-old-build
      - traffic: {events: 200, profile: clean, over: 2s}
  - burst:
      - country: {id: north, name: Repeat, message_id: north-2, partition: 0}
      - country: {id: east, name: Repeat, message_id: east-2, partition: 1}
      - country: {id: south, name: Repeat, message_id: south-2, partition: 2}
  - expect: {country: north, outcome: skipped-duplicate, fields: {name: Second}, rule: R2}

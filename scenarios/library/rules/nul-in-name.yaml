name: text that PostgreSQL cannot hold spoils only its own message
covers: [R3]
steps:
  - country: {id: peru, name: "Pe\0ru", alpha2: PE}
  - expect: {country: peru, exists: false, dead_letter: invalid-event, rule: R3, ruling: true}
  - burst:
      - country: {id: bolivia, name: "Boli\0via", alpha2: BO, partition: 0}
      - raw:
          topic: countries
          key: cuba
          partition: 0
          value: >-
            {"MessageId": "half-a-pair", "CreatedAt": "2026-03-01T10:00:05Z", "ContractVersion": 2,
             "Payload": {"Id": "cuba", "Name": "Cu\ud800ba", "Alpha2": "CU"}}
      - country: {id: chile, name: Chile, alpha2: CL, partition: 0}
  - expect: {country: bolivia, dead_letter: invalid-event, rule: R3, ruling: true}
  - expect: {country: cuba, dead_letter: invalid-event, rule: R3, ruling: true}
  - expect: {country: chile, outcome: created, rule: R3}

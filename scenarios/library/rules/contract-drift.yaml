name: a new contract version, unknown fields and a long name all apply, and contacts are left alone
covers: [R1, R3, error-contract-version]
tags: [flows]
steps:
  - country: {id: fiji, name: Fiji, alpha2: FJ, contract_version: 3, extra: {Population: 924610, Capital: Suva}}
  - expect: {country: fiji, outcome: created, rule: R1}
  - expect: {metric: contract_mismatch, at_least: 1, rule: R1}
  - city:
      id: bangkok
      country: fiji
      name: >-
        Krung Thep Mahanakhon Amon Rattanakosin Mahinthara Ayuthaya Mahadilok Phop Noppharat Ratchathani
        Burirom Udomratchaniwet Mahasathan Amon Piman Awatan Sathit Sakkathattiya Witsanukam Prasit, which
        its people call Krung Thep and everyone else calls Bangkok
  - expect: {city: bangkok, outcome: created, rule: R3}
  - raw: {topic: contacts, key: phone, value: '{"MessageId": "c", "Payload": {"Id": "phone"}}'}

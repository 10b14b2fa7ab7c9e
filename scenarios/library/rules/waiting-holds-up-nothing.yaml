name: a waiting city holds up no other record, and survives a crash
covers: [AC4, R5, R10]
steps:
  - country: {id: sweden, name: Sweden, alpha2: SE}
  - city: {id: oslo, name: Christiania, country: norway, partition: 0}
  - city: {id: malmo, name: Malmö, country: sweden, partition: 0}
  - expect: {city: malmo, outcome: created, rule: R5, ruling: true}
  - city: {id: oslo, name: Oslo, partition: 0}
  - burst:
      - fault: kill
      - country: {id: norway, name: Norway, alpha2: NO}
      - fault: start
  # On a slow machine the retries may run out while the sync starts again.
  - replay: {code: country-not-found}
  - expect: {city: oslo, fields: {name: Oslo}, rule: R5}

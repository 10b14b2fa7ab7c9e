name: a database outage longer than stock retries loses nothing and dead-letters nothing
covers: [error-infrastructure]
tags: [durability, slow]
description: The database is away for longer than three tries that each wait 30 s for a pool.
steps:
  - country: {id: land, name: First, alpha2: XA}
  - burst:
      - fault: stop-postgres
      - country: {id: land, name: Second}
      - city: {id: town, country: land, region: shire}
      - currency: {id: coin, code: XAA}
      - language: {id: tongue, alpha3: qaa}
      - wait: 100s
      - fault: start-postgres
  - burst:
      - country: {id: land, name: Third}
      - city: {id: village, country: land, region: shire}

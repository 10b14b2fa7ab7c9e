name: outages longer than stock retries lose nothing and dead-letter nothing
covers: [error-infrastructure]
description: >
  The database is away for longer than three tries that each wait 30 s for a pool. Kafka then does not answer
  for longer than a stock client's 30 s for a request, with events saved and unsent.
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
      - fault: black-hole-postgres
      - country: {id: land, name: Third}
      - city: {id: village, country: land, region: shire}
      - wait: 1s
      - fault: black-hole-kafka
      - fault: reach-postgres
      - wait: 35s
      - fault: reach-kafka
  - country: {id: land, name: Fourth}

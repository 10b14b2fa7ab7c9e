name: a Kafka that is silent for longer than a stock request loses nothing and dead-letters nothing
covers: [error-infrastructure]
tags: [durability, servers, slow]
description: Kafka does not answer for longer than a stock client's 30 s, with events saved and unsent.
steps:
  - country: {id: land, name: First, alpha2: XA}
  - city: {id: town, country: land, region: shire}
  - burst:
      - fault: black-hole-postgres
      - country: {id: land, name: Second}
      - city: {id: village, country: land, region: shire}
      - wait: 1s
      - fault: black-hole-kafka
      - fault: reach-postgres
      - wait: 35s
      - fault: reach-kafka
  - country: {id: land, name: Third}

name: a crash loses no event that was saved and not yet sent
covers: [step-8]
tags: [durability, servers]
description: The sync reads the messages while it cannot save them, and saves them while it cannot publish.
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - fault: black-hole-postgres
      - country: {id: land, name: Second}
      - city: {id: town, country: land, region: shire}
      - currency: {id: coin, code: XAA}
      - currency: {id: rival, code: XAA}
      - wait: 1s
      - fault: black-hole-kafka
      - fault: reach-postgres
      - wait: 3s
      - fault: kill
      - fault: reach-kafka
      - fault: start

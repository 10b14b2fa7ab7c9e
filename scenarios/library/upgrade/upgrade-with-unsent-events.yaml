name: an event that the old build saved and never sent is sent by the new one
covers: [upgrade-outbox]
tags: [upgrade, servers]
description: The old build is held just before it saves a city, and is cut off from Kafka before it may go on.
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - fault: lock-replica
      - city: {id: town, country: land, region: {id: shire, name: Shire}}
      - fault: black-hole-kafka
      - fault: unlock-replica
      - fault: kill
      - fault: reach-kafka
      - fault: upgrade
  - expect: {city: town, exists: true, rule: R10}

name: going back to the old build loses no event that the new one saved and never sent
covers: [rollback]
tags: [upgrade, servers, rollback]
description: The new build is held just before it saves a city, and is cut off from Kafka before it may go on.
steps:
  - country: {id: land, alpha2: XA}
  - fault: upgrade
  - burst:
      - fault: lock-replica
      - city: {id: town, country: land, region: {id: shire, name: Shire}}
      - fault: black-hole-kafka
      - fault: unlock-replica
      - fault: kill
      - fault: reach-kafka
      - fault: rollback
  - expect: {city: town, exists: true, rule: R10}

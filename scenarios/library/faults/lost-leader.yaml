name: three brokers lose a leader and the group's coordinator, and the sync loses nothing
covers: [R11, error-infrastructure]
tags: [durability, servers, failover, cluster, replicas]
description: >
  The leader of the outgoing topics dies with writes that its followers never got, so only a producer that waits
  for all replicas sends them again. Then the coordinator dies amid traffic. Each time the sync must go on with two
  brokers. No record changes twice, since a later event would hide a lost one.
steps:
  - burst:
      - country: {id: land, alpha2: XA}
      - currency: {id: coin, code: XAA}
  - burst:
      - fault: hold-followers
      - country: {id: isle, alpha2: XB}
      - city: {id: town, country: land, region: shire}
      - language: {id: tongue, alpha3: qaa}
      # A dead letter may have a producer of its own, and the wait for its answer may hold up all else.
      - wait: 1s
      - currency: {id: rival, code: XAA}
      - wait: 1s
      - fault: kill-leader
      - fault: release-followers
  - city: {id: village, country: isle}
  - fault: start-leader
  - burst:
      - repeat: {for: {n: 30}, steps: [city: {id: before-<n>, country: land}]}
      - fault: kill-coordinator
      - repeat: {for: {n: 30}, steps: [city: {id: after-<n>, country: land}]}
  - fault: start-coordinator
  - city: {id: hamlet, country: isle}

name: a backlog of over 1,000 messages on one partition fills each poll, and none is lost
covers: [step-8]
tags: [durability, bulk]
description: The sync is frozen while they are sent, so its next poll is as large as it ever takes.
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - fault: freeze
      - repeat: {for: {n: 1200}, steps: [city: {id: town-<n>, country: land, partition: 0}]}
      - fault: thaw

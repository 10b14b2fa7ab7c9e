name: a slow link to Kafka slows the sync down, and does not stop it
covers: [R11]
tags: [servers, slow]
description: The backlog must be worked off while the link is slow, which batches that never shrink cannot do.
steps:
  - fault: slow-kafka to 50kB/s
  - traffic: {events: 5000, profile: clean, new_cities: 1}
  - fault: speed-up-kafka

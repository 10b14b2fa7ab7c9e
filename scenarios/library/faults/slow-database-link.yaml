name: a slow link to the database slows the sync down, and does not stop it
covers: [R11]
tags: [servers, slow]
description: The backlog must be worked off while the link is slow, which batches that never shrink cannot do.
steps:
  - fault: kill
  - traffic: {events: 5000, profile: clean, new_cities: 1}
  - fault: slow-postgres to 150kB/s
  - fault: start
  - fault: speed-up-postgres

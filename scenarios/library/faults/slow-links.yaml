name: slow links to both servers delay the sync, and lose nothing
covers: [error-infrastructure]
tags: [durability, servers]
steps:
  - fault: slow-postgres to 150kB/s
  - fault: slow-kafka to 50kB/s
  - traffic: {events: 300, profile: clean}
  - fault: speed-up-postgres
  - fault: speed-up-kafka

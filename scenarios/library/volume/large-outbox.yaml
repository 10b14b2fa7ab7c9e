name: an outbox of over 1,000 rows is published whole
covers: [error-infrastructure]
tags: [durability, bulk, servers, cluster]
description: >
  While the followers are held back the sync can read and save, but no event is acknowledged. So the relay then
  finds more rows than it takes at once, however quick it is.
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - fault: hold-followers
      # The relay waits for this event's answer, so it takes none of the others.
      - city: {id: first, country: land}
      - wait: 1s
      - repeat: {for: {n: 1050}, steps: [city: {id: town-<n>, country: land}]}
      - fault: {do: release-followers, after: offsets-committed}

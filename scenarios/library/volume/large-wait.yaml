name: a country releases over 1,000 waiting cities
covers: [A2]
tags: [durability, bulk]
description: >
  A slow sync may rightly run out of retries for the first cities before it has read the last. As many then wait
  as ever can in that sync, so nothing is expected beyond the rules.
steps:
  - burst:
      - repeat: {for: {n: 1050}, steps: [city: {id: town-<n>, country: land}]}
  - country: {id: land, alpha2: XA}

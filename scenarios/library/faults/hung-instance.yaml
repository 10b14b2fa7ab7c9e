name: an instance that hangs within a statement does not stop the other
covers: [R11]
tags: [servers, slow]
instances: 2
description: It is frozen with its locks held. The other must take over all the work before it runs again.
steps:
  - country: {id: atlantis, name: Atlantis, alpha2: XA}
  - burst:
      - traffic: {events: 20000, profile: clean, new_cities: 1}
      - fault: hang
  - city: {id: poseidonia, name: Poseidonia, country: atlantis}
  - expect: {city: poseidonia, outcome: created, rule: R11}
  - fault: resume
  - city: {id: poseidonia, name: New Poseidonia}
  - expect: {city: poseidonia, outcome: updated, rule: R11}

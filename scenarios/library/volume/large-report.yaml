name: a report of over 1,000 records leaves none out at the edge of a page
covers: [A6]
tags: [durability, bulk]
description: >
  Usual pages hold 100, 500 or 1,000 rows. First all cities but one are seen again, and then only one is.
  If the report itself comes in pages, say how in actions.reconcile of the target file.
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - repeat: {for: {n: 1050}, steps: [city: {id: town-<n>, country: land}]}
  - delete: {city: town-1}
  - resync: full
  - resync: open
  - burst:
      - country: {id: land}
      - city: {id: town-2}
  - resync: close
  - resync: reconcile

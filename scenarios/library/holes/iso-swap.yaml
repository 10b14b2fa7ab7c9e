name: two records that swap codes reject each other until one is archived
covers: [AC7, R6, A4]
tags: [flows]
description: >
  A hole in the use case: each update waits for the other, however often they are replayed. The way out is
  to archive one record, which frees its code, and replay the other's dead letter first.
steps:
  - country: {id: a, name: A, alpha2: XA}
  - country: {id: b, name: B, alpha2: XB}
  - country: {id: a, name: A2, alpha2: XB}
  - country: {id: b, name: B2, alpha2: XA}
  - replay: all
  - expect: {country: a, dead_letter: iso-conflict, fields: {name: A}, rule: R6}
  - expect: {country: b, dead_letter: iso-conflict, fields: {name: B}, rule: R6}
  - archive: {country: b}
  - replay: {country: a}
  - replay: {country: b}
  - expect: {country: a, outcome: updated, fields: {name: A2, alpha2: XB}, rule: R6}
  - expect: {country: b, outcome: auto-restored, fields: {name: B2, alpha2: XA}, rule: R8}

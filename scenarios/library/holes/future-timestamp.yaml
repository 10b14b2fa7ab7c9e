name: a timestamp in the future freezes a record until an operator overwrites it
covers: [AC2, R4]
description: >
  A hole in the use case: every later change looks stale, and a resync does not help. The way out is an
  overwrite, which forces the newest message with a sane time past the guards.
steps:
  - country: {id: chile, name: Chile, alpha2: CL, at: 10s}
  - country: {id: chile, name: From the future, at: 100y}
  - country: {id: chile, name: República de Chile, at: 20s}
  - expect: {country: chile, outcome: skipped-stale, fields: {name: From the future}, rule: R4, ruling: true}
  - overwrite: {country: chile}
  - expect: {country: chile, fields: {name: República de Chile, at: 20s}}
  - country: {id: chile, name: Chile, at: 30s}
  - expect: {country: chile, outcome: updated, fields: {name: Chile}, rule: R4}

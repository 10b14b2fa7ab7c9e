name: times are compared as instants, whatever their UTC offset
covers: [AC2, R3, R4, A1]
tags: [flows]
steps:
  - country: {id: india, name: India, alpha2: IN, at: 2026-03-01T10:00:20Z}
  - country: {id: india, name: Earlier, at: 2026-03-01T15:30:10+05:30}
  - expect: {country: india, outcome: skipped-stale, fields: {name: India}, rule: R4}
  - country: {id: india, name: Bharat, at: 2026-03-01T05:00:30-05:00}
  - expect: {country: india, outcome: updated, fields: {name: Bharat, at: 30s}, rule: R4}
  - country: {id: india, name: No offset, at: 2026-03-01T10:00:40}
  - expect: {country: india, fields: {at: 40s}, rule: R3, ruling: true}

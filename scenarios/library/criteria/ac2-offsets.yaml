name: times are compared as instants, whatever their offsets
covers: [AC2]
tags: [criteria]
steps:
  - language: {id: tatar, name: At ten, alpha3: tat, created_at: "2026-03-01T10:00:00Z"}
  - language: {id: tatar, name: At nine, alpha3: tat, created_at: "2026-03-01T12:00:00+03:00"}
  - expect: {language: tatar, outcome: skipped-stale, fields: {name: At ten}, rule: R4}
  - language: {id: tatar, name: At eleven, alpha3: tat, created_at: "2026-03-01T06:00:00-05:00"}
  - expect: {language: tatar, outcome: updated, fields: {name: At eleven}, published: 2, rule: R4}
  - language: {id: tatar, name: Ten to eleven, alpha3: tat, created_at: "2026-03-01T16:20:00+05:30"}
  - expect: {language: tatar, outcome: skipped-stale, fields: {name: At eleven}, rule: R4}

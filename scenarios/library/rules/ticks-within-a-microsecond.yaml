name: times 100 ns apart keep their order, also after a restart
covers: [AC2, R3, R4]
steps:
  - country: {id: cz, name: Czech Republic, alpha2: CZ, at: 2026-03-01T10:00:00.5550001Z}
  - country: {id: cz, name: Czechia, at: 2026-03-01T10:00:00.5550004Z}
  - expect: {country: cz, outcome: updated, fields: {name: Czechia}, rule: R3, ruling: true}
  - fault: restart
  # A stored time that lost its last digit would make this tie look newer.
  - country: {id: cz, name: Replayed, at: 2026-03-01T10:00:00.5550004Z}
  - expect: {country: cz, outcome: skipped-stale, published: 2, rule: R4, ruling: true}

name: a tie is stale, also with digits below a microsecond
covers: [A1]
tags: [flows]
description: A sync that stores microseconds and compares with all seven digits takes a tie for a newer event.
steps:
  - burst:
      - country: {id: cut, name: First, alpha2: XA, at: 2026-03-01T10:00:10.1234563Z}
      - currency: {id: rounded, name: First, code: XAA, at: 2026-03-01T10:00:10.1234567Z}
      - language: {id: same, name: First, alpha3: qaa, at: 2026-03-01T10:00:10.1234563Z}
  - city: {id: town, name: First, country: cut, region: {id: shire, name: First}, at: 2026-03-01T10:00:10.1234563Z}
  - country: {id: cut, name: Tie, at: 2026-03-01T10:00:10.1234563Z}
  - currency: {id: rounded, name: Tie, at: 2026-03-01T10:00:10.1234567Z}
  - language: {id: same, name: First, at: 2026-03-01T10:00:10.1234563Z}
  - city: {id: town, name: Tie, region: {id: shire, name: First}, at: 2026-03-01T10:00:10.1234563Z}
  - city: {id: village, country: cut, region: {id: shire, name: Tie}, at: 2026-03-01T10:00:10.1234563Z}

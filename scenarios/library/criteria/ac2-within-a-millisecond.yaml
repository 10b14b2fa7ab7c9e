name: a sync that keeps microseconds also compares them
covers: [AC2]
tags: [criteria]
description: The first events show what the sync keeps of a time. If that is a millisecond, the others are ties.
steps:
  - burst:
      - country: {id: fiji, name: First, alpha2: FJ, at: 10.123111s}
      - currency: {id: tala, name: First, code: WST, at: 10.123111s}
      - language: {id: maori, name: First, alpha3: mri, at: 10.123111s}
  - city: {id: suva, name: First, country: fiji, region: {id: rewa, name: First}, at: 10.123111s}
  - country: {id: fiji, name: Newer, at: 10.123333s}
  - currency: {id: tala, name: Newer, at: 10.123333s}
  - language: {id: maori, name: Newer, at: 10.123333s}
  - city: {id: suva, name: Newer, region: {id: rewa, name: Newer}, at: 10.123333s}
  - burst:
      - country: {id: fiji, name: Older, at: 10.123222s}
      - currency: {id: tala, name: Older, at: 10.123222s}
      - language: {id: maori, name: Older, at: 10.123222s}
      - city: {id: suva, name: Older, region: {id: rewa, name: Older}, at: 10.123222s}
  - expect: {country: fiji, outcome: skipped-stale, fields: {name: Newer}, rule: R4}

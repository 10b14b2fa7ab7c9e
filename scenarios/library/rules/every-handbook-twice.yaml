name: stale events, repeats and other contract versions in every handbook, twice over
covers: [step-1]
tags: [flows]
steps:
  - burst:
      - country: {id: land, name: First, alpha2: XA, at: 20s, message_id: land-1}
      - currency: {id: coin, name: First, code: XAA, at: 20s, message_id: coin-1}
      - language: {id: tongue, name: First, alpha3: qaa, at: 20s, message_id: tongue-1}
  - city: {id: town, name: First, country: land, region: {id: shire, name: First}, at: 20s, message_id: town-1}
  - burst:
      - country: {id: land, name: Second, at: 40s, contract_version: 3}
      - currency: {id: coin, name: Second, at: 40s, contract_version: 3}
      - language: {id: tongue, name: Second, at: 40s, contract_version: 3}
      - city: {id: town, name: Second, region: {id: shire, name: Second}, at: 40s, contract_version: 3}
  # A guard that a stale event lowers would let the next one in.
  - burst: &stale
      - country: {id: land, name: Stale, at: 10s}
      - currency: {id: coin, name: Stale, at: 10s}
      - language: {id: tongue, name: Stale, at: 10s}
      - city: {id: town, name: Stale, region: {id: shire, name: Stale}, at: 10s}
  - burst:
      - country: {id: land, name: Between, at: 30s}
      - currency: {id: coin, name: Between, at: 30s}
      - language: {id: tongue, name: Between, at: 30s}
      - city: {id: town, name: Between, region: {id: shire, name: Between}, at: 30s}
  - burst: *stale
  # Not the last MessageId of any record, and newer than all.
  - burst: &repeats
      - country: {id: land, name: Repeat, at: 60s, message_id: land-1}
      - currency: {id: coin, name: Repeat, at: 60s, message_id: coin-1}
      - language: {id: tongue, name: Repeat, at: 60s, message_id: tongue-1}
      - city: {id: town, name: Repeat, region: {id: shire, name: Repeat}, at: 60s, message_id: town-1}
  - burst: *repeats
  - burst:
      - country: {id: land, name: Third, at: 50s, contract_version: 1}
      - currency: {id: coin, name: Third, at: 50s, contract_version: 1}
      - language: {id: tongue, name: Third, at: 50s, contract_version: 1}
      - city: {id: town, name: Third, region: {id: shire, name: Third}, at: 50s, contract_version: 1}
  - expect: {region: shire, fields: {name: Third}, published: 3, rule: R9}
  - expect: {city: town, fields: {name: Third}, published: 3, rule: R8}

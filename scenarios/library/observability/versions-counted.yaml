name: each message of another ContractVersion is counted once
tags: [observability]
steps:
  - country: {id: land, alpha2: XA, at: 1s}
  - expect: {metric: contract_mismatch, at_most: 0, rule: handbook_sync_contract_mismatch_total}
  - burst:
      - country: {id: land, at: 11s, contract_version: 3}
      - city: {id: town, country: land, at: 12s, contract_version: 3}
      - currency: {id: coin, code: XAA, at: 13s, contract_version: 1}
      - language: {id: tongue, alpha3: qaa, at: 14s, contract_version: 3}
  - expect: {metric: contract_mismatch, exactly: 4, rule: handbook_sync_contract_mismatch_total}

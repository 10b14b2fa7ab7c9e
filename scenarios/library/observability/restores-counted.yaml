name: each restore is counted once, and logged
covers: [handbook_sync_auto_restores_total]
tags: [observability]
steps:
  - burst:
      - currency: {id: coin, code: XAA, at: 1s}
      - language: {id: tongue, alpha3: qaa, at: 2s}
  - archive: {currency: coin}
  - archive: {language: tongue}
  - burst:
      - currency: {id: coin, at: 11s}
      - language: {id: tongue, at: 12s}
  - currency: {id: coin, at: 21s}
  - expect: {metric: auto_restores, exactly: 2, rule: handbook_sync_auto_restores_total}

name: an administrator archives a record amid its events
covers: [error-admin-race]
tags: [concurrency]
description: Events keep coming, and keep restoring the record, for as long as it is being archived.
steps:
  - currency: {id: coin, code: XAA}
  - burst:
      - repeat: {for: {n: 40}, steps: [currency: {id: coin, name: Name <n>}]}
      - archive: {currency: coin}
      - archive: {currency: coin}
      - archive: {currency: coin}
      - archive: {currency: coin}

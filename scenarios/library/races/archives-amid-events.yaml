name: an administrator archives a record amid its events, nine times over
covers: [error-admin-race]
tags: [concurrency, quick-archive]
description: Each round is another chance for an archive to fall between the reading and the writing of the record.
steps:
  - currency: {id: coin, code: XAA}
  - repeat:
      for: {round: 9}
      steps:
        - burst:
            - repeat: {for: {n: 40}, steps: [currency: {id: coin, name: Name <round> <n>}]}
            - archive: {currency: coin}
            - archive: {currency: coin}
            - archive: {currency: coin}
            - archive: {currency: coin}

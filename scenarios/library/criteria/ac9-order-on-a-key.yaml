name: a downstream that follows a burst of changes ends at the last one
covers: [AC9]
tags: [criteria]
steps:
  - subscriber: {name: chessboard, do: register, to: [currencies]}
  - burst:
      - repeat: {for: {n: 12}, steps: [currency: {id: franc, name: Franc <n>, code: CHF}]}
  - subscriber: {name: chessboard, do: receive}
  - expect: {currency: franc, fields: {name: Franc 12, archived: false}, rule: R10}
  - expect: {subscriber: chessboard, records: 1, equals_replica: true, rule: R10}

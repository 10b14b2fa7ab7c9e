name: a subscriber that crashes or fails midway resumes from its last acknowledgement
covers: [AC9]
steps:
  - currency: {id: euro, name: Euro, code: EUR}
  - subscriber: {name: chessboard, do: register, to: [currencies]}
  - subscriber: {name: chessboard, do: crash, after: 2}
  - burst:
      - currency: {id: rand, code: ZAR}
      - currency: {id: pula, code: BWP}
      - currency: {id: birr, code: ETB}
  # Two deltas are in its store, but it acknowledged neither.
  - expect: {subscriber: chessboard, state: failed, acknowledged: 1, records: 3, equals_replica: false, ruling: true}
  - currency: {id: rand, name: Rand}
  - subscriber: {name: chessboard, do: resume}
  - expect: {subscriber: chessboard, state: active, records: 4, equals_replica: true}
  - subscriber: {name: chessboard, do: fail, after: 1}
  - burst:
      - currency: {id: pula, name: Pula}
      - currency: {id: birr, name: Birr}
  - expect: {subscriber: chessboard, state: failed, acknowledged: 6, ruling: true}
  - subscriber: {name: chessboard, do: resume}
  - expect: {subscriber: chessboard, state: active, equals_replica: true}

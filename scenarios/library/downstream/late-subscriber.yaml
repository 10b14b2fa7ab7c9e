name: a subscriber that joins after compaction gets one event a record, and equals the replica
covers: [AC9]
steps:
  - country: {id: myanmar, name: Burma, alpha2: MM}
  - city: {id: yangon, name: Rangoon, country: myanmar, region: {id: south, name: Rangoon Division}}
  - currency: {id: kyat, name: Kyat, code: MMK}
  - country: {id: myanmar, name: Myanmar}
  - city: {id: yangon, name: Yangon, region: {id: south, name: Yangon Region}}
  - archive: {currency: kyat}
  - fault: compact
  - subscriber: {name: chessboard, do: register}
  - expect: {subscriber: chessboard, records: 4, equals_replica: true}
  - expect: {subscriber: chessboard, acknowledged: 4, ruling: true}
  - language: {id: burmese, name: Burmese, alpha2: my}
  - expect: {subscriber: chessboard, records: 5, equals_replica: true}

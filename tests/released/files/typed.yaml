# Every kind of step that the first release had, in the spellings that it took.
version: 1
Name: a little of everything
covers: [AC4, R5]
instances: 2
seed: 4
steps:
  - subscriber: {name: chessboard, do: register, to: [countries, cities], every: 30s}
  - city: {id: oslo, name: Oslo, CountryId: norway, region: {id: east, name: Østlandet}, time-zone: Europe/Oslo, at: 10s}
  - expect: {city: oslo, outcome: waiting}
  - country: {id: norway, name: Norway, alpha2: NO, numeric: 578, at: 2026-03-01T15:30:00.5550001+05:30, message_id: first}
  - expect: {country: norway, fields: {alpha3: null, archived: false}, checkpoint: Synced, last_event_id: first, published: 1}
  - country: {id: twin, alpha2: no, alpha3: , headers: {TraceId: abc}, partition: 1, extra: {Rank: 8}}
  - expect: {country: twin, dead_letter: iso-conflict, rule: R6}
  - expect: {country: nowhere, exists: false}
  - raw: {topic: cities, key_base64: /w==, value_base64: AAEC}
  - tombstone: {country: norway}
  - language: {id: english, alpha2: en, contract_version: 3}
  - expect: {metric: contract_mismatch, at_least: 1}
  - burst:
      - currency: {id: kuna, code: HRK}
      - fault: {do: crash, after: committed}
  - fault: stop-postgres
  - wait: 1m30s
  - fault: start-postgres
  - race: {language: {id: english, name: English, alpha2: en}, admin: archive}
  - archive: {country: norway}
  - replay: {handbook: countries, code: iso-conflict}
  - restore: {country: norway}
  - expect: {action: refused}
  - delete: {currency: kuna}
  - resync: full
  - expect: {candidates: [{currency: kuna}]}
  - drain
  - subscriber: {name: chessboard, do: receive}
  - expect: {subscriber: chessboard, equals_replica: true}

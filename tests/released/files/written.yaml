version: 1
name: a little of everything
covers: [AC4, R5]
seed: 4
instances: 2
steps:
- subscriber: {name: chessboard, do: register, to: [countries, cities], every: 30s}
- city: {id: oslo, name: Oslo, country: norway, region: {id: east, name: Østlandet}, time_zone: Europe/Oslo, at: 10s}
- expect: {city: oslo, outcome: waiting}
- country: {id: norway, name: Norway, alpha2: NO, numeric: '578', at: '2026-03-01T15:30:00.5550001+05:30', message_id: first}
- expect: {country: norway, fields: {alpha3: null, archived: false}, checkpoint: Synced, last_event_id: first, published: 1}
- country: {id: twin, name: twin, alpha2: no, alpha3: '', at: 11s, extra: {Rank: 8}, headers: {TraceId: abc}}
- expect: {country: twin, dead_letter: iso-conflict, rule: R6}
- expect: {country: nowhere, exists: false}
- raw: {topic: cities, key_base64: /w==, value: "\0\x01\x02"}
- raw: {topic: countries, key: norway, value: null}
- language: {id: english, name: english, alpha2: en, at: 12s, contract_version: 3}
- expect: {metric: contract_mismatch, at_least: 1}
- burst:
  - currency: {id: kuna, name: kuna, code: HRK, at: 13s}
  - fault: {do: crash, after: committed}
- fault: stop-postgres
- wait: 90s
- fault: start-postgres
- burst:
  - language: {id: english, name: English, alpha2: en, at: 14s}
  - archive: {language: english}
- archive: {country: norway}
- replay: {handbook: countries, code: iso-conflict}
- restore: {country: norway}
- expect: {action: refused}
- resync: open
- country: {id: norway, name: Norway, alpha2: NO, numeric: '578', at: 15.001s, message_id: b0a00ed5-43ca-487b-b4f4-0551c811badf}
- country: {id: twin, name: twin, alpha2: no, alpha3: '', at: 15.002s, message_id: 4ed78886-43ca-487b-b4f4-0551c811badf, extra: {Rank: 8}}
- language: {id: english, name: English, alpha2: en, at: 15.003s, message_id: ed0f0237-43ca-487b-b4f4-0551c811badf}
- city: {id: oslo, name: Oslo, country: norway, region: {id: east, name: Østlandet}, time_zone: Europe/Oslo, at: 15.004s, message_id: 8b467be8-43ca-487b-b4f4-0551c811badf}
- resync: close
- resync: reconcile
- expect: {candidates: [{currency: kuna}]}
- drain
- subscriber: {name: chessboard, do: receive}
- expect: {subscriber: chessboard, equals_replica: true}

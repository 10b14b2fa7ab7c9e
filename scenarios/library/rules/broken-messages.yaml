name: broken messages are dead-lettered while their partition moves on
covers: [R3, step-3]
tags: [flows]
steps:
  - raw: {topic: currencies, key: cut-off, partition: 0, value: '{"MessageId": "m", "Payl'}
  - raw: {topic: currencies, key: binary, partition: 0, value_base64: /wD+AQID, headers: {TraceId: abc}}
  - currency: {id: undated, code: XAA, partition: 0, absent: [created_at]}
  - currency: {id: unset-date, code: XAB, partition: 0, created_at: "0001-01-01T00:00:00"}
  - currency: {id: nameless, code: XAC, partition: 0, absent: [name]}
  - currency: {id: wrong-key, code: XAD, partition: 0, key: another}
  - currency: {id: keyless, code: XAE, partition: 0, key: null}
  - currency: {id: yen, name: Yen, code: JPY, partition: 0}
  - expect: {currency: undated, exists: false, rule: R3}
  - expect: {currency: nameless, exists: false, rule: R3}
  - expect: {currency: keyless, outcome: created, rule: R3, ruling: true}
  - expect: {metric: dlq, at_least: 6, rule: R3, ruling: true}
  - expect: {currency: yen, outcome: created, rule: R3}

name: an event of a newer contract still applies
covers: [AC1]
tags: [criteria]
steps:
  - language: {id: welsh, name: Welsh, alpha3: cym}
  - language: {id: welsh, name: Cymraeg, alpha3: cym, contract_version: 3, extra: {Speakers: 538300}}
  - expect: {language: welsh, outcome: updated, fields: {name: Cymraeg}, rule: R1}
  - expect: {metric: contract_mismatch, at_least: 1, rule: R1}

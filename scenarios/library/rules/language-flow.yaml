name: a language needs one code, in lower case
covers: [AC1, R3, R8, step-6]
tags: [flows]
steps:
  - language: {id: tatar, name: Tatar, alpha2: TT, alpha3: TAT}
  - expect: {language: tatar, outcome: created, fields: {alpha2: tt, alpha3: tat}, checkpoint: Synced}
  - language: {id: tatar, name: Татар теле, alpha3: tat}
  - expect: {language: tatar, outcome: updated, fields: {name: Татар теле, alpha2: null}, rule: R8}
  # Two null codes do not clash.
  - language: {id: cebuano, name: Cebuano, alpha3: ceb}
  - expect: {language: cebuano, outcome: created, rule: R6}
  - language: {id: nameless, absent: [alpha2, alpha3]}
  - expect: {language: nameless, exists: false, rule: R3, ruling: true}

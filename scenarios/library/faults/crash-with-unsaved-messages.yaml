name: a crash loses no message that was read and not yet saved
covers: [step-8]
tags: [durability, servers]
description: The wait outlasts the 5 s after which stock clients commit their offsets by themselves.
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - fault: black-hole-postgres
      - country: {id: land, name: Second}
      - city: {id: town, country: land, region: shire}
      - currency: {id: coin, code: XAA}
      - language: {id: tongue, alpha3: qaa}
      - wait: 6s
      - fault: kill
      - fault: reach-postgres
      - fault: start

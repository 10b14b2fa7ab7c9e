name: a taken ISO code is refused, and the message is replayed after the fix (A4)
covers: [AC7, R2, R6, A4]
tags: [flows]
steps:
  - country: {id: austria, name: Austria, alpha2: AU, alpha3: AUT, numeric: 040}
  # The codes are compared after casing.
  - country: {id: australia, name: Australia, alpha2: au, alpha3: AUS}
  - expect: {country: australia, outcome: conflict, exists: false, dead_letter: iso-conflict, checkpoint: Conflict, rule: R6}
  - country: {id: by-alpha3, alpha2: XA, alpha3: AUT}
  - expect: {country: by-alpha3, outcome: conflict, rule: R6}
  - country: {id: by-numeric, alpha2: XB, numeric: 040}
  - expect: {country: by-numeric, outcome: conflict, rule: R6}
  - expect: {metric: dlq, at_least: 3, rule: R6}
  - country: {id: austria, alpha2: AT, alpha3: AUT, numeric: 040}
  - replay: {country: australia}
  - expect: {country: australia, outcome: created, fields: {alpha2: AU}, checkpoint: Synced, rule: R2}

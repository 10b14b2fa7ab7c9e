name: a country and its city are created, then overwritten in full
covers: [AC1]
tags: [criteria]
steps:
  - country: {id: norway, name: Norway, alpha2: no, alpha3: nor, numeric: 578, at: 10s}
  - expect: {country: norway, outcome: created, published: 1, checkpoint: Synced, rule: R8,
             fields: {name: Norway, alpha2: NO, alpha3: NOR, numeric: 578, archived: false, at: 10s}}
  - country: {id: norway, name: Norge, alpha2: NO, alpha3: null, at: 20s, message_id: renamed}
  - expect: {country: norway, outcome: updated, published: 2, last_event_id: renamed, rule: R8,
             fields: {name: Norge, alpha3: null, numeric: null, at: 20s}}
  - city: {id: oslo, name: Christiania, country: norway, time_zone: Europe/Oslo, at: 30s}
  - expect: {city: oslo, outcome: created, published: 1, checkpoint: Synced, rule: R8,
             fields: {name: Christiania, country: norway, time_zone: Europe/Oslo, at: 30s}}
  - city: {id: oslo, name: Oslo, at: 40s}
  - expect: {city: oslo, outcome: updated, published: 2, rule: R8,
             fields: {name: Oslo, time_zone: null, archived: false, at: 40s}}
  # A field of the team's own takes its next value with each second, and a region's with each name.
  # Ten of those bring it from a value to null, to zero and to absence, in every handbook.
  - burst:
      - country: {id: norway, at: 50s}
      - city: {id: oslo, region: {id: viken, name: Viken 0}, at: 50s}
      - currency: {id: krone, code: NOK, at: 50s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 50s}
  - burst:
      - country: {id: norway, at: 51s}
      - city: {id: oslo, region: {id: viken, name: Viken 1}, at: 51s}
      - currency: {id: krone, code: NOK, at: 51s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 51s}
  - burst:
      - country: {id: norway, at: 52s}
      - city: {id: oslo, region: {id: viken, name: Viken 2}, at: 52s}
      - currency: {id: krone, code: NOK, at: 52s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 52s}
  - burst:
      - country: {id: norway, at: 53s}
      - city: {id: oslo, region: {id: viken, name: Viken 3}, at: 53s}
      - currency: {id: krone, code: NOK, at: 53s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 53s}
  - burst:
      - country: {id: norway, at: 54s}
      - city: {id: oslo, region: {id: viken, name: Viken 4}, at: 54s}
      - currency: {id: krone, code: NOK, at: 54s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 54s}
  - burst:
      - country: {id: norway, at: 55s}
      - city: {id: oslo, region: {id: viken, name: Viken 5}, at: 55s}
      - currency: {id: krone, code: NOK, at: 55s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 55s}
  - burst:
      - country: {id: norway, at: 56s}
      - city: {id: oslo, region: {id: viken, name: Viken 6}, at: 56s}
      - currency: {id: krone, code: NOK, at: 56s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 56s}
  - burst:
      - country: {id: norway, at: 57s}
      - city: {id: oslo, region: {id: viken, name: Viken 7}, at: 57s}
      - currency: {id: krone, code: NOK, at: 57s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 57s}
  - burst:
      - country: {id: norway, at: 58s}
      - city: {id: oslo, region: {id: viken, name: Viken 8}, at: 58s}
      - currency: {id: krone, code: NOK, at: 58s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 58s}
  - burst:
      - country: {id: norway, at: 59s}
      - city: {id: oslo, region: {id: viken, name: Viken 9}, at: 59s}
      - currency: {id: krone, code: NOK, at: 59s}
      - language: {id: norsk, alpha2: nb, alpha3: nob, at: 59s}

name: a country is created, then overwritten as a whole
covers: [AC1, R3, R8, step-6]
tags: [flows]
steps:
  - country: {id: kz, name: Kazakhstan, alpha2: kz, alpha3: kaz, numeric: 398, at: 10s, message_id: first}
  - expect:
      country: kz
      outcome: created
      fields: {name: Kazakhstan, alpha2: KZ, alpha3: KAZ, numeric: 398, archived: false, at: 10s}
      checkpoint: Synced
      last_event_id: first
      published: 1
  # An event is a snapshot: what it leaves out, or sends as null, is erased.
  - country: {id: kz, name: Қазақстан, alpha2: KZ, numeric: null, at: 20s}
  - expect: {country: kz, outcome: updated, fields: {name: Қазақстан, alpha3: null, numeric: null}, rule: R8}
  # The same content at a later time is still published.
  - country: {id: kz, at: 30s}
  - expect: {country: kz, outcome: updated, fields: {at: 30s}, published: 3, rule: R8}

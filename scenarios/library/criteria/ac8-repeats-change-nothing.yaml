name: a resync with the original times changes and publishes nothing
covers: [AC8]
tags: [criteria]
steps:
  - country: {id: ghana, name: Ghana, alpha2: GH, at: 10s}
  - burst:
      - city: {id: kumasi, country: ghana, region: {id: ashanti, name: Ashanti}, at: 20s}
      - currency: {id: cedi, name: Cedi, code: GHS, at: 30s}
      - language: {id: akan, name: Akan, alpha3: aka, at: 40s}
  - resync: open
  - resync: {do: reemit, created_at: original, message_ids: original, only: [countries, currencies]}
  - resync: {do: reemit, created_at: original, message_ids: new, only: [cities, languages]}
  - resync: close
  - resync: reconcile
  - expect: {candidates: [], rule: R13, ruling: true}
  - resync: {do: full, created_at: original, message_ids: new}
  - expect: {candidates: [], rule: R13}
  - expect: {country: ghana, fields: {archived: false, at: 10s}, published: 1, rule: R13}
  - expect: {region: ashanti, fields: {archived: false}, published: 1, rule: R13}
  - expect: {city: kumasi, fields: {archived: false, at: 20s}, published: 1, rule: R13}
  - expect: {currency: cedi, fields: {archived: false, at: 30s}, published: 1, rule: R13}
  - expect: {language: akan, fields: {archived: false, at: 40s}, published: 1, rule: R13}

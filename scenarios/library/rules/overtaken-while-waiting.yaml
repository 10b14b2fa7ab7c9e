name: a city that waited does not overwrite a newer version of itself (A1, A2)
covers: [AC2, AC4, R4, R5, A2]
tags: [flows]
steps:
  - country: {id: sudan, name: Sudan, alpha2: SD, at: 1s}
  - city: {id: abyei, name: Older, country: south-sudan, at: 10s}
  - city: {id: abyei, name: Abyei, country: sudan, at: 20s}
  - country: {id: south-sudan, name: South Sudan, alpha2: SS, at: 2s}
  - drain
  - expect: {city: abyei, fields: {name: Abyei, country: sudan, at: 20s}, rule: R4}

name: repeats change no country, city or region
covers: [AC3]
tags: [criteria]
steps:
  - country: {id: chile, name: Chile, alpha2: CL, at: 10s, message_id: first}
  - country: {id: chile, name: Changed, at: 20s, message_id: first}
  - expect: {country: chile, outcome: skipped-duplicate, fields: {name: Chile, at: 10s}, published: 1,
             rule: R2}
  - city: {id: talca, name: Talca, country: chile, region: {id: maule, name: Maule}, at: 30s,
           message_id: second}
  - city: {id: talca, name: Changed, region: {id: maule, name: Changed}, at: 40s, message_id: second}
  - expect: {city: talca, outcome: skipped-duplicate, fields: {name: Talca, at: 30s}, published: 1,
             rule: R2}
  - expect: {region: maule, fields: {name: Maule}, published: 1, rule: R2}

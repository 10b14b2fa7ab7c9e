name: events restore an archived country, city and region
covers: [AC6]
tags: [criteria]
steps:
  - country: {id: peru, name: Peru, alpha2: PE, at: 10s}
  - city: {id: cusco, name: Cuzco, country: peru, region: {id: andes, name: Andes}, at: 10s}
  - archive: {city: cusco}
  - archive: {region: andes}
  - archive: {country: peru}
  - country: {id: peru, name: Perú, at: 20s}
  - expect: {country: peru, outcome: auto-restored, fields: {name: Perú, archived: false, at: 20s},
             checkpoint: Synced, rule: R8}
  - city: {id: cusco, name: Cusco, region: {id: andes, name: Andes}, at: 20s}
  - expect: {city: cusco, outcome: auto-restored, fields: {name: Cusco, archived: false}, rule: R8}
  - expect: {region: andes, fields: {archived: false}, rule: R9}
  - expect: {region: andes, published: 3, rule: R12, ruling: true}
  - expect: {metric: auto_restores, at_least: 2, rule: R8}
  - archive: {region: andes}
  - city: {id: cusco, region: {id: andes, name: Sierra}, at: 30s}
  - expect: {region: andes, fields: {name: Sierra, archived: false}, rule: R9}

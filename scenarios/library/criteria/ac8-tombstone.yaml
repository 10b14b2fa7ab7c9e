name: even a tombstone deletes nothing
covers: [AC8]
tags: [criteria]
steps:
  - language: {id: latin, name: Latin, alpha3: lat}
  - tombstone: {language: latin}
  - expect: {language: latin, exists: true, rule: R13}
  - expect: {language: latin, fields: {archived: false}, published: 1, rule: R3, ruling: true}

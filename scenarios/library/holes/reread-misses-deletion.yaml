name: rereading the log cannot reveal a deletion
covers: [AC8, R13]
description: >
  A hole in the use case: the log still holds the deleted record's events, so a reread sees it. The way out
  is to have Talent emit its records again.
steps:
  - language: {id: latin, name: Latin, alpha2: la}
  - language: {id: italian, name: Italian, alpha2: it}
  - delete: {language: latin}
  - resync: {do: full, by: reread}
  - expect: {candidates: [], rule: R13, ruling: true}
  - expect: {language: latin, fields: {archived: false}, published: 1, rule: R13}
  - resync: full
  - expect: {candidates: [{language: latin}], rule: R13}

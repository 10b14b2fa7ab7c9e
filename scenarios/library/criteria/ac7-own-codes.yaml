name: a code has one holder, and so has each unique code of the team's own
description: The tag own-codes adds a clash in each slot that the target file declares unique.
covers: [AC7]
tags: [criteria, own-codes]
steps:
  - currency: {id: krone, code: NOK}
  - currency: {id: rival, code: NOK}
  - expect: {currency: rival, outcome: conflict, exists: false, rule: R6}

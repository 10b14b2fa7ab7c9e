name: a MessageId counts once in each handbook, whatever the body says
covers: [AC3, R2, step-2]
tags: [flows]
steps:
  - country: &peru {id: peru, name: Peru, alpha2: PE, at: 10s, message_id: once}
  - country: *peru
  - expect: {country: peru, published: 1, rule: R2}
  # Only a newer CreatedAt tells a missing duplicate check from the stale guard.
  - country: {id: peru, name: Changed, at: 20s, message_id: once}
  - expect: {country: peru, outcome: skipped-duplicate, fields: {name: Peru}, published: 1, rule: R2}
  - currency: {id: sol, name: Sol, code: PEN, message_id: once}
  - expect: {currency: sol, outcome: created, rule: R2}
  - fault: restart
  - country: {id: peru, name: Changed again, at: 30s, message_id: once}
  - expect: {country: peru, outcome: skipped-duplicate, fields: {name: Peru}, rule: R2}
  # A stale message is marked too.
  - country: {id: peru, name: Stale, at: 5s, message_id: stale}
  - country: {id: peru, name: No longer stale, at: 40s, message_id: stale}
  - expect: {country: peru, outcome: skipped-duplicate, fields: {name: Peru}, rule: R2, ruling: true}

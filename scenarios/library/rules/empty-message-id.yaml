name: empty MessageIds are invalid, and are not duplicates of each other
covers: [AC3, R2, R3]
steps:
  - country: {id: peru, name: Peru, alpha2: PE, message_id: ""}
  - country: {id: chile, name: Chile, alpha2: CL, message_id: ""}
  - country: {id: cuba, name: Cuba, alpha2: CU, message_id: 00000000-0000-0000-0000-000000000000}
  - expect: {country: peru, dead_letter: invalid-event, rule: R3, ruling: true}
  - expect: {country: chile, dead_letter: invalid-event, rule: R3, ruling: true}
  - expect: {country: cuba, dead_letter: invalid-event, rule: R3, ruling: true}
  - country: {id: peru, message_id: a-real-one}
  - expect: {country: peru, exists: true, rule: R2}

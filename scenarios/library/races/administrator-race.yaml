name: an administrator races an event, and the event is not lost
covers: [AC6, R11, R12, error-admin-race]
tags: [flows]
description: Whether the record ends archived is free. Its fields and its last outgoing event are not.
steps:
  - country: {id: eswatini, name: Swaziland, alpha2: SZ}
  - race: {country: {id: eswatini, name: Eswatini}, admin: archive}
  - expect: {country: eswatini, fields: {name: Eswatini}, rule: R11}
  - race: {country: {id: eswatini, name: Kingdom of Eswatini}, admin: restore}
  - expect: {country: eswatini, fields: {name: Kingdom of Eswatini, archived: false}, rule: R11}

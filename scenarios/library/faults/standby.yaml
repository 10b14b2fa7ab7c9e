name: a lagging standby does not roll downstream back
covers: [R10, error-infrastructure]
tags: [durability, servers, failover]
description: >
  For a while the database's address leads to a standby that holds the first write and nothing later.
  A sync that trusts its outbox there publishes the old name again, and that is then the last event.
steps:
  - country: {id: turkey, name: Turkey, alpha2: TR}
  - country: {id: turkey, name: Türkiye}
  - fault: standby-postgres
  - city: {id: ankara, name: Ankara, country: turkey}
  - wait: 6s
  - fault: primary-postgres
  - expect: {city: ankara, outcome: created, rule: R11}
  - expect: {country: turkey, fields: {name: Türkiye}}

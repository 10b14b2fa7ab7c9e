name: a city's retries run out, with a strike at each point
covers: [step-8, error-infrastructure]
tags: [durability, servers, aimed]
unsent: [land]
steps:
  - city: {id: town, country: land, name: First, at: 20s, message_id: first}
  - burst:
      - fault: strike-each-point
  - drain
  - expect: {city: town, dead_letter: country_not_found}

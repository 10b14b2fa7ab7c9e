name: not one of many new cities is lost
description: >
  A loss of one record in ten thousand shows only in volume, and only if nothing sends that record again.
covers: [AC1, step-8]
tags: [durability, bulk]
steps:
  - traffic: {events: 11000, profile: clean, new_cities: 1}

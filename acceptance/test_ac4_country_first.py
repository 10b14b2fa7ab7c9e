"""AC4: a city ahead of its country is retried, and appears after the country (R5)."""

from acceptance.harness.case_runner import Check


def test_cities_wait(check: Check) -> None:
    check("""
        name: cities are seen waiting, and appear at their newest once their country comes
        steps:
          - city: {id: oslo, name: Kristiania, country: norway, region: {id: viken, name: Viken}, at: 20s}
          - expect: {city: oslo, outcome: waiting, exists: false, published: 0, rule: R5}
          - expect: {region: viken, exists: false, rule: R5}
          - burst:
              - city: {id: oslo, name: Oslo, region: {id: viken, name: Viken}, at: 30s}
              - city: {id: oslo, name: Christiania, region: {id: viken, name: Viken}, at: 10s}
              - city: {id: bergen, name: Bergen, country: norway, at: 10s}
          - country: {id: norway, name: Norway, alpha2: NO, at: 5s}
          - expect: {country: norway, outcome: created, rule: R5}
          - expect: {city: bergen, exists: true, rule: R5, ruling: true}
          - drain
          - expect: {city: oslo, fields: {name: Oslo, country: norway, region: viken, at: 30s},
                     checkpoint: Synced, rule: R5}
          - expect: {city: bergen, outcome: created, published: 1, rule: R5}
          - expect: {region: viken, fields: {country: norway}, published: 1, rule: R5}
    """)


# The only case that waits out the sync's whole retry budget. Its first city waits alone, since a second one
# would give a sync that starves the country topic another chance.
def test_retries_run_out(check: Check) -> None:
    check("""
        name: a city whose country stays away is dead-lettered, and applies when sent again after it
        steps:
          - city: {id: wau, name: Wau, country: sudan, at: 5s}
          - country: {id: sudan, name: Sudan, alpha2: SD}
          - drain
          - expect: {city: wau, outcome: created, rule: R5}
          - city: {id: wau, country: south-sudan, at: 10s}
          - city: {id: juba, name: Juba, country: south-sudan, at: 10s, message_id: early}
          - expect: {city: juba, outcome: waiting, rule: R5}
          - currency: {id: pound, name: Pound, code: SSP}
          - expect: {currency: pound, outcome: created, rule: R5, ruling: true}
          - drain
          - expect: {city: juba, outcome: dead-lettered, dead_letter: country-not-found, exists: false,
                     checkpoint: DeadLettered, published: 0, rule: R5}
          - expect: {metric: retries, at_least: 1, rule: R5}
          - country: {id: south-sudan, name: South Sudan, alpha2: SS}
          - city: {id: juba, name: Juba, country: south-sudan, at: 10s, message_id: early}
          - expect: {city: juba, outcome: created, checkpoint: Synced, published: 1, rule: R5}
    """)

"""AC5: a city derives its region, which is published only on a real change (R9)."""

from acceptance.harness.case_runner import Check


def test_published_on_change(check: Check) -> None:
    check(
        """
        name: a region is published when it is created or renamed, and not otherwise
        steps:
          - country: {id: russia, name: Россия, alpha2: RU, at: 1s}
          - city: {id: kazan, name: Казань, country: russia, region: {id: tatarstan, name: Татария}, at: 10s}
          - expect: {region: tatarstan, fields: {name: Татария, country: russia, archived: false},
                     published: 1, rule: R9}
          - expect: {city: kazan, fields: {region: tatarstan}, rule: R9}
          - city: {id: arsk, name: Арск, country: russia, region: {id: tatarstan, name: Татария}, at: 20s}
          - expect: {region: tatarstan, published: 1, rule: R9}
          - city: {id: kazan, region: {id: tatarstan, name: Татарстан}, at: 30s}
          - expect: {region: tatarstan, fields: {name: Татарстан, at: 30s}, published: 2, rule: R9}
          - city: {id: kazan, at: 40s}
          - expect: {city: kazan, fields: {region: null}, rule: R8}
          - expect: {region: tatarstan, fields: {archived: false}, published: 2, rule: R9}
          - city: {id: arsk, region: {id: tatarstan, name: ТАТАРСТАН}, at: 50s}
          - expect: {region: tatarstan, fields: {name: ТАТАРСТАН}, published: 3, rule: R9}
          - city: {id: arsk, region: {id: tatarstan, name: $long_name}, at: 60s}
          - expect: {region: tatarstan, published: 4, rule: R3}
        """,
        long_name="я" * 1200,
    )


def test_own_guard(check: Check) -> None:
    check("""
        name: a region keeps its own time, which moves even when nothing is published
        steps:
          - country: {id: spain, name: Spain, alpha2: ES, at: 1s}
          - city: {id: vigo, country: spain, region: {id: galicia, name: Galicia}, at: 10s}
          - city: {id: lugo, country: spain, region: {id: galicia, name: Galicia}, at: 30s}
          - city: {id: ferrol, country: spain, region: {id: galicia, name: Galiza}, at: 20s}
          - expect: {region: galicia, fields: {name: Galicia}, published: 1, rule: R9}
          - expect: {city: ferrol, outcome: created, fields: {region: galicia}, rule: R9}
          - city: {id: ourense, country: spain, region: {id: galicia, name: Tied}, at: 30s}
          - expect: {region: galicia, fields: {name: Galicia}, published: 1, rule: R9}
          - burst:
              - city: {id: gijon, country: spain, region: {id: asturias, name: Asturias}, at: 40s}
              - city: {id: oviedo, country: spain, region: {id: asturias, name: Asturias}, at: 41s}
              - city: {id: aviles, country: spain, region: {id: asturias, name: Asturias}, at: 42s}
          - expect: {region: asturias, fields: {name: Asturias}, published: 1, rule: R9}
    """)

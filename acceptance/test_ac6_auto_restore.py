"""AC6: an event over an archived record restores it, counts a warning and publishes (R8, R12).

Whether an archive is itself published is a † ruling, so the counts of events are too.
"""

import pytest

from acceptance.harness.case_runner import Check


def test_country_region_and_city(check: Check) -> None:
    check("""
        name: events restore an archived country, city and region
        steps:
          - country: {id: peru, name: Peru, alpha2: PE, at: 10s}
          - city: {id: cusco, name: Cuzco, country: peru, region: {id: andes, name: Andes}, at: 10s}
          - archive: {city: cusco}
          - archive: {region: andes}
          - archive: {country: peru}
          - country: {id: peru, name: Perú, at: 20s}
          - expect: {country: peru, outcome: auto-restored, fields: {name: Perú, archived: false, at: 20s},
                     checkpoint: Synced, rule: R8}
          - city: {id: cusco, name: Cusco, region: {id: andes, name: Andes}, at: 20s}
          - expect: {city: cusco, outcome: auto-restored, fields: {name: Cusco, archived: false}, rule: R8}
          - expect: {region: andes, fields: {archived: false}, rule: R9}
          - expect: {region: andes, published: 3, rule: R12, ruling: true}
          - expect: {metric: auto_restores, at_least: 2, rule: R8}
          - archive: {region: andes}
          - city: {id: cusco, region: {id: andes, name: Sierra}, at: 30s}
          - expect: {region: andes, fields: {name: Sierra, archived: false}, rule: R9}
    """)


@pytest.mark.parametrize(
    ("kind", "code"), [("currency", "code: PEN"), ("language", "alpha3: que")], ids=["currency", "language"]
)
def test_only_a_fresh_event_restores(check: Check, kind: str, code: str) -> None:
    check(
        """
        name: a newer event restores an archived $kind, though a stale or repeated one does not
        steps:
          - $kind: {id: andean, name: Andean, $code, at: 20s, message_id: first}
          - archive: {$kind: andean}
          - expect: {$kind: andean, fields: {archived: true, at: 20s}, published: 2, rule: R12, ruling: true}
          - $kind: {id: andean, $code, at: 10s}
          - expect: {$kind: andean, outcome: skipped-stale, rule: R4}
          - $kind: {id: andean, $code, at: 25s, message_id: first}
          - expect: {$kind: andean, outcome: skipped-duplicate, rule: R2}
          - $kind: {id: andean, $code, at: 30s}
          - expect: {$kind: andean, outcome: auto-restored, fields: {archived: false, at: 30s},
                     checkpoint: Synced, rule: R8}
          - expect: {metric: auto_restores, at_least: 1, rule: R8}
        """,
        kind=kind,
        code=code,
    )

"""AC3: a repeated MessageId changes and publishes nothing (R2).

Repeats carry a newer CreatedAt and another name, because R4 would hide a missing R2 otherwise.
"""

import pytest

from acceptance.harness.case_runner import Check


def test_country_and_city(check: Check) -> None:
    check("""
        name: repeats change no country, city or region
        steps:
          - country: {id: chile, name: Chile, alpha2: CL, at: 10s, message_id: first}
          - country: {id: chile, name: Changed, at: 20s, message_id: first}
          - expect: {country: chile, outcome: skipped-duplicate, fields: {name: Chile, at: 10s}, published: 1,
                     rule: R2}
          - city: {id: talca, name: Talca, country: chile, region: {id: maule, name: Maule}, at: 30s,
                   message_id: second}
          - city: {id: talca, name: Changed, region: {id: maule, name: Changed}, at: 40s, message_id: second}
          - expect: {city: talca, outcome: skipped-duplicate, fields: {name: Talca, at: 30s}, published: 1,
                     rule: R2}
          - expect: {region: maule, fields: {name: Maule}, published: 1, rule: R2}
    """)


@pytest.mark.parametrize(
    ("kind", "code"), [("currency", "code: CLP"), ("language", "alpha3: spa")], ids=["currency", "language"]
)
def test_early_and_late_repeats(check: Check, kind: str, code: str) -> None:
    check(
        """
        name: a repeat changes no $kind, whether it comes at once or after other events
        steps:
          - burst:
              - $kind: {id: chilean, name: First, $code, at: 10s, message_id: first}
              - $kind: {id: chilean, name: At once, $code, at: 15s, message_id: first}
          - expect: {$kind: chilean, fields: {name: First, at: 10s}, published: 1, rule: R2}
          - $kind: {id: chilean, name: Second, $code, at: 20s, message_id: second}
          - $kind: {id: chilean, name: Late, $code, at: 30s, message_id: first}
          - expect: {$kind: chilean, outcome: skipped-duplicate, fields: {name: Second, at: 20s},
                     published: 2, last_event_id: second, rule: R2}
        """,
        kind=kind,
        code=code,
    )


def test_scope_of_a_message_id(check: Check) -> None:
    check("""
        name: a MessageId repeats within its handbook, and not across handbooks
        steps:
          - currency: {id: peso, name: Peso, code: CLP, message_id: shared}
          - language: {id: spanish, name: Spanish, alpha3: spa, message_id: shared}
          - expect: {language: spanish, outcome: created, published: 1, rule: R2}
          - language: {id: aymara, name: Aymara, alpha3: aym, message_id: shared}
          - expect: {language: aymara, exists: false, published: 0, rule: R2}
    """)


def test_rejected_message(check: Check) -> None:
    check("""
        name: a rejected message is no duplicate when it is sent again
        steps:
          - currency: {id: escudo, name: Escudo, code: CLP, at: 10s}
          - currency: {id: peso, name: Peso, code: CLP, at: 20s, message_id: rejected}
          - currency: {id: escudo, code: CLE, at: 30s}
          - currency: {id: peso, name: Peso, code: CLP, at: 20s, message_id: rejected}
          - expect: {currency: peso, outcome: created, published: 1, rule: R2}
          - language: {id: aymara, alpha3: aym, absent: [name], message_id: incomplete}
          - language: {id: aymara, name: Aymara, alpha3: aym, message_id: incomplete}
          - expect: {language: aymara, outcome: created, published: 1, rule: R2}
    """)

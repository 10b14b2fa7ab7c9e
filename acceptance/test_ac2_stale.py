"""AC2: an older or equal CreatedAt rolls nothing back, and moves only liveness (R4).

A stale event always reaches the broker later, so a sync that trusts the broker's time fails here.
"""

import pytest

from acceptance.harness.case_runner import Check


def test_country_and_city(check: Check) -> None:
    check("""
        name: older and tied events leave a country and a city as they are
        steps:
          - country: {id: norway, name: Norge, alpha2: NO, at: 20s}
          - country: {id: norway, name: Norway, at: 10s, message_id: older}
          - expect: {country: norway, outcome: skipped-stale, fields: {name: Norge, at: 20s}, published: 1,
                     last_event_id: older, checkpoint: Synced, rule: R4}
          - country: {id: norway, name: Noreg, at: 20s}
          - expect: {country: norway, outcome: skipped-stale, fields: {name: Norge}, published: 1, rule: R4}
          - city: {id: oslo, name: Oslo, country: norway, at: 40s}
          - city: {id: oslo, name: Kristiania, at: 40s}
          - city: {id: oslo, name: Christiania, region: {id: akershus, name: Akershus}, at: 30s,
                   message_id: older-city}
          - expect: {city: oslo, outcome: skipped-stale, fields: {name: Oslo, region: null, at: 40s},
                     published: 1, last_event_id: older-city, rule: R4}
          - expect: {region: akershus, exists: false, rule: R4, ruling: true}
          - expect: {metric: stale_events, at_least: 4, rule: R4}
    """)


@pytest.mark.parametrize(
    ("kind", "code"), [("currency", "code: NOK"), ("language", "alpha3: nor")], ids=["currency", "language"]
)
def test_older_and_tied(check: Check, kind: str, code: str) -> None:
    check(
        """
        name: older and tied events leave a $kind as it is, and a newer one applies
        steps:
          - $kind: {id: norsk, name: Current, $code, at: 30s}
          - $kind: {id: norsk, name: Oldest, $code, at: 10s}
          - $kind: {id: norsk, name: Older, $code, at: 20s}
          - $kind: {id: norsk, name: Tied, $code, at: 30s, message_id: tied}
          - expect: {$kind: norsk, outcome: skipped-stale, fields: {name: Current, at: 30s}, published: 1,
                     last_event_id: tied, rule: R4}
          - $kind: {id: norsk, name: Newer, $code, at: 30s2ms}
          - expect: {$kind: norsk, outcome: updated, fields: {name: Newer}, published: 2, rule: R4}
        """,
        kind=kind,
        code=code,
    )


def test_within_a_millisecond(check: Check) -> None:
    """The first events show what the sync keeps of a time. If that is a millisecond, the others are ties."""
    check("""
        name: a sync that keeps microseconds also compares them
        steps:
          - burst:
              - country: {id: fiji, name: First, alpha2: FJ, at: 10.123111s}
              - currency: {id: tala, name: First, code: WST, at: 10.123111s}
              - language: {id: maori, name: First, alpha3: mri, at: 10.123111s}
          - city: {id: suva, name: First, country: fiji, region: {id: rewa, name: First}, at: 10.123111s}
          - country: {id: fiji, name: Newer, at: 10.123333s}
          - currency: {id: tala, name: Newer, at: 10.123333s}
          - language: {id: maori, name: Newer, at: 10.123333s}
          - city: {id: suva, name: Newer, region: {id: rewa, name: Newer}, at: 10.123333s}
          - burst:
              - country: {id: fiji, name: Older, at: 10.123222s}
              - currency: {id: tala, name: Older, at: 10.123222s}
              - language: {id: maori, name: Older, at: 10.123222s}
              - city: {id: suva, name: Older, region: {id: rewa, name: Older}, at: 10.123222s}
          - expect: {country: fiji, outcome: skipped-stale, fields: {name: Newer}, rule: R4}
    """)


def test_offsets(check: Check) -> None:
    check("""
        name: times are compared as instants, whatever their offsets
        steps:
          - language: {id: tatar, name: At ten, alpha3: tat, created_at: "2026-03-01T10:00:00Z"}
          - language: {id: tatar, name: At nine, alpha3: tat, created_at: "2026-03-01T12:00:00+03:00"}
          - expect: {language: tatar, outcome: skipped-stale, fields: {name: At ten}, rule: R4}
          - language: {id: tatar, name: At eleven, alpha3: tat, created_at: "2026-03-01T06:00:00-05:00"}
          - expect: {language: tatar, outcome: updated, fields: {name: At eleven}, published: 2, rule: R4}
          - language: {id: tatar, name: Ten to eleven, alpha3: tat, created_at: "2026-03-01T16:20:00+05:30"}
          - expect: {language: tatar, outcome: skipped-stale, fields: {name: At eleven}, rule: R4}
    """)


def test_guard_is_the_replica(check: Check) -> None:
    check("""
        name: an event is compared with the replica, not with a later one that was rejected
        steps:
          - currency: {id: euro, name: Euro, code: EUR, at: 5s}
          - currency: {id: lev, name: Lev, code: BGN, at: 10s}
          - currency: {id: lev, name: Rejected, code: EUR, at: 30s}
          - currency: {id: lev, name: Bulgarian lev, code: BGN, at: 20s}
          - expect: {currency: lev, outcome: updated, fields: {name: Bulgarian lev, at: 20s}, rule: R4}
          - currency: {id: lev, name: Stale and clashing, code: EUR, at: 15s}
          - expect: {currency: lev, outcome: skipped-stale, checkpoint: Synced, rule: R4}
    """)


def test_burst(check: Check) -> None:
    check("""
        name: the newest of a shuffled burst stands
        steps:
          - burst:
              - language: {id: czech, name: Second, alpha3: ces, at: 20s}
              - language: {id: czech, name: Fourth, alpha3: ces, at: 40s}
              - language: {id: czech, name: First, alpha3: ces, at: 10s}
              - language: {id: czech, name: Third, alpha3: ces, at: 30s}
          - expect: {language: czech, fields: {name: Fourth, at: 40s}, rule: R4}
    """)

"""AC1: an event creates or overwrites the replica, and the snapshot is published (R3, R8, R10)."""

from acceptance.harness.case_runner import Check


def test_country_and_city(check: Check) -> None:
    check("""
        name: a country and its city are created, then overwritten in full
        steps:
          - country: {id: norway, name: Norway, alpha2: no, alpha3: nor, numeric: 578, at: 10s}
          - expect: {country: norway, outcome: created, published: 1, checkpoint: Synced, rule: R8,
                     fields: {name: Norway, alpha2: NO, alpha3: NOR, numeric: 578, archived: false, at: 10s}}
          - country: {id: norway, name: Norge, alpha2: NO, alpha3: null, at: 20s, message_id: renamed}
          - expect: {country: norway, outcome: updated, published: 2, last_event_id: renamed, rule: R8,
                     fields: {name: Norge, alpha3: null, numeric: null, at: 20s}}
          - city: {id: oslo, name: Christiania, country: norway, time_zone: Europe/Oslo, at: 30s}
          - expect: {city: oslo, outcome: created, published: 1, checkpoint: Synced, rule: R8,
                     fields: {name: Christiania, country: norway, time_zone: Europe/Oslo, at: 30s}}
          - city: {id: oslo, name: Oslo, at: 40s}
          - expect: {city: oslo, outcome: updated, published: 2, rule: R8,
                     fields: {name: Oslo, time_zone: null, archived: false, at: 40s}}
    """)


def test_currency(check: Check) -> None:
    check("""
        name: a currency is created, overwritten, and published again when nothing but the time is new
        steps:
          - currency: {id: dollar, name: Dollar, code: aud, numeric: 036, symbol: A$$, at: 10s}
          - expect: {currency: dollar, outcome: created, published: 1, checkpoint: Synced, rule: R8,
                     fields: {code: AUD, numeric: 036, symbol: A$$, archived: false, at: 10s}}
          - currency: {id: dollar, name: Австралийский доллар, code: AUD, at: 20s}
          - expect: {currency: dollar, outcome: updated, published: 2, rule: R8,
                     fields: {name: Австралийский доллар, numeric: null, symbol: null, at: 20s}}
          - currency: {id: dollar, at: 30s}
          - expect: {currency: dollar, outcome: updated, published: 3, fields: {at: 30s}, rule: R8}
    """)


def test_language(check: Check) -> None:
    check("""
        name: a language is created with its codes in lower case, then overwritten
        steps:
          - language: {id: kazakh, name: Kazakh, alpha2: KK, alpha3: KAZ, at: 10s}
          - expect: {language: kazakh, outcome: created, published: 1, checkpoint: Synced, rule: R3,
                     fields: {name: Kazakh, alpha2: kk, alpha3: kaz, archived: false, at: 10s}}
          - language: {id: kazakh, name: Қазақ тілі, alpha3: kaz, at: 20s}
          - expect: {language: kazakh, outcome: updated, published: 2, rule: R8,
                     fields: {name: Қазақ тілі, alpha2: null, at: 20s}}
    """)


def test_long_name(check: Check) -> None:
    check(
        """
        name: a name that is too long is cut, and alike in every handbook
        steps:
          - language: {id: welsh, name: $long_name, alpha3: cym}
          - expect: {language: welsh, outcome: created, rule: R3}
          - expect: {language: welsh, fields: {name: $cut_name}, rule: R3, ruling: true}
          - burst:
              - language: {id: english, name: $latin_name, alpha3: eng}
              - currency: {id: pound, name: $long_name, code: GBP}
              - country: {id: britain, name: $long_name, alpha2: GB}
          - city: {id: llanfair, name: $long_name, country: britain, region: {id: anglesey, name: $long_name}}
          - expect: {city: llanfair, outcome: created, rule: R3}
        """,
        long_name="ŵ" * 1200,
        cut_name="ŵ" * 200,
        latin_name="w" * 1200,
    )


def test_newer_contract(check: Check) -> None:
    check("""
        name: an event of a newer contract still applies
        steps:
          - language: {id: welsh, name: Welsh, alpha3: cym}
          - language: {id: welsh, name: Cymraeg, alpha3: cym, contract_version: 3, extra: {Speakers: 538300}}
          - expect: {language: welsh, outcome: updated, fields: {name: Cymraeg}, rule: R1}
          - expect: {metric: contract_mismatch, at_least: 1, rule: R1}
    """)


def test_nameless_event(check: Check) -> None:
    check("""
        name: an event without its name does not apply, and the next one does
        steps:
          - currency: {id: euro, name: Euro, code: EUR, at: 10s}
          - currency: {id: euro, absent: [name], at: 20s}
          - expect: {currency: euro, dead_letter: invalid-event, rule: R3, ruling: true}
          - expect: {currency: euro, fields: {name: Euro, at: 10s}, published: 1, rule: R3}
          - currency: {id: euro, name: Evro, at: 30s}
          - expect: {currency: euro, fields: {name: Evro, at: 30s}, checkpoint: Synced, rule: R8}
    """)


def test_timeless_event(check: Check) -> None:
    check("""
        name: an event without its time does not apply, and the next one does
        steps:
          - currency: {id: euro, name: Euro, code: EUR, at: 10s}
          - currency: {id: euro, name: Timeless, absent: [created_at]}
          - expect: {currency: euro, fields: {name: Euro, at: 10s}, published: 1, rule: R3}
          - currency: {id: euro, name: Evro, at: 30s}
          - expect: {currency: euro, fields: {name: Evro, at: 30s}, checkpoint: Synced, rule: R8}
    """)

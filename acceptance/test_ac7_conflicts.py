"""AC7: an ISO clash, or a region's change of country, is dead-lettered and changes nothing (R6, R7)."""

import pytest

from acceptance.harness.case_runner import Check


def test_country_codes(check: Check) -> None:
    check("""
        name: a country cannot take the code of another, though a currency can
        steps:
          - country: {id: niger, name: Niger, alpha2: NE, alpha3: NER, numeric: 562}
          - country: {id: nigeria, name: Nigeria, alpha2: NE}
          - expect: {country: nigeria, outcome: conflict, dead_letter: iso-conflict, checkpoint: Conflict,
                     exists: false, published: 0, rule: R6}
          - expect: {country: niger, fields: {alpha2: NE, archived: false}, published: 1, rule: R6}
          - expect: {metric: dlq, at_least: 1, rule: R6}
          - currency: {id: namesake, name: Same codes in another handbook, code: NER, numeric: 562}
          - expect: {currency: namesake, outcome: created, rule: R6}
    """)


# A case for each optional code, as a contract may lack any of them.
@pytest.mark.parametrize(
    ("kind", "first", "second", "code", "value"),
    [
        ("country", "alpha2: NE", "alpha2: NG", "alpha3", "ner"),
        ("country", "alpha2: NE", "alpha2: NG", "numeric", "562"),
        ("currency", "code: EUR", "code: BGN", "numeric", "978"),
        ("language", "alpha3: deu", "alpha3: swg", "alpha2", "DE"),
    ],
    ids=["country-alpha3", "country-numeric", "currency-numeric", "language-alpha2"],
)
def test_optional_codes(check: Check, kind: str, first: str, second: str, code: str, value: str) -> None:
    check(
        """
        name: a $kind cannot take the $code of another
        steps:
          - $kind: {id: holder, name: Holder, $first, $code: $held}
          - $kind: {id: rival, name: Rival, $second, $code: $value}
          - expect: {$kind: rival, outcome: conflict, dead_letter: iso-conflict, checkpoint: Conflict,
                     exists: false, published: 0, rule: R6}
          - expect: {metric: dlq, at_least: 1, rule: R6}
        """,
        kind=kind,
        first=first,
        second=second,
        code=code,
        value=value,
        held=value.swapcase(),
    )


def test_currency_codes(check: Check) -> None:
    check("""
        name: a currency cannot move to a taken code, in any letter case
        steps:
          - currency: {id: euro, name: Euro, code: EUR, numeric: 978, at: 10s}
          - currency: {id: lev, name: Lev, code: BGN, at: 10s}
          - currency: {id: lev, name: Changed, code: eur, at: 20s}
          - expect: {currency: lev, outcome: conflict, dead_letter: iso-conflict, checkpoint: Conflict,
                     fields: {name: Lev, code: BGN, at: 10s}, published: 1, rule: R6}
          - currency: {id: lev, name: Bulgarian lev, code: BGN, at: 40s}
          - expect: {currency: lev, outcome: updated, checkpoint: Synced, published: 2, rule: R6}
    """)


def test_language_codes(check: Check) -> None:
    check("""
        name: a language cannot take a code of another, while absent codes never clash
        steps:
          - language: {id: german, name: German, alpha2: de, alpha3: deu}
          - language: {id: bavarian, name: Bavarian, alpha3: bar}
          - language: {id: swabian, name: Swabian, alpha3: swg}
          - expect: {language: swabian, outcome: created, rule: R6}
          - language: {id: saxon, name: Saxon, alpha3: bar}
          - expect: {language: saxon, outcome: conflict, exists: false, rule: R6}
    """)


def test_archived_record(check: Check) -> None:
    check("""
        name: an archived record frees its code, and cannot come back while that is taken
        steps:
          - currency: {id: old-leu, name: Old leu, code: RON, at: 10s}
          - archive: {currency: old-leu}
          - currency: {id: new-leu, name: New leu, code: RON, at: 20s}
          - expect: {currency: new-leu, outcome: created, published: 1, rule: R6}
          - currency: {id: old-leu, name: Back again, at: 30s}
          - expect: {currency: old-leu, outcome: conflict, dead_letter: iso-conflict, checkpoint: Conflict,
                     fields: {name: Old leu, at: 10s}, rule: R6}
    """)


def test_region_changes_country(check: Check) -> None:
    check("""
        name: a region cannot change country, even in an event that is stale for it, or once it is archived
        steps:
          - country: {id: france, name: France, alpha2: FR, at: 1s}
          - country: {id: italy, name: Italy, alpha2: IT, at: 1s}
          - city: {id: nice, name: Nice, country: france, region: {id: riviera, name: Riviera}, at: 20s}
          - city: {id: nice, name: Nizza, country: italy, region: {id: riviera, name: Costa}, at: 30s}
          - expect: {city: nice, outcome: conflict, dead_letter: geo-mismatch, checkpoint: Conflict,
                     fields: {name: Nice, country: france, at: 20s}, published: 1, rule: R7}
          - city: {id: sanremo, name: Sanremo, country: italy, region: {id: riviera, name: Riviera}, at: 10s}
          - expect: {city: sanremo, outcome: conflict, dead_letter: geo-mismatch, checkpoint: Conflict,
                     exists: false, published: 0, rule: R7}
          - expect: {region: riviera, fields: {name: Riviera, country: france}, published: 1, rule: R7}
          - archive: {region: riviera}
          - city: {id: sanremo, region: {id: riviera, name: Riviera}, at: 40s}
          - expect: {city: sanremo, outcome: conflict, exists: false, rule: R7}
    """)

"""AC9: a downstream needs nothing but pin.handbook.* (R8, R10).

Every event that these cases cause is also validated against the schemas in `schemas/`.
"""

from acceptance.harness.case_runner import Check


def test_rebuild(check: Check) -> None:
    check("""
        name: a downstream that joins late rebuilds all five handbooks from the outgoing topics
        steps:
          - country: {id: turkey, name: Turkey, alpha2: TR, alpha3: TUR, numeric: 792}
          - burst:
              - city: {id: izmir, name: Smyrna, country: turkey, region: {id: aegean, name: Aegean},
                       time_zone: Europe/Istanbul}
              - city: {id: ankara, name: Ankara, country: turkey}
              - currency: {id: lira, name: Lira, code: TRY, numeric: 949, symbol: ₺}
              - language: {id: turkish, name: Turkish, alpha3: tur}
          - burst:
              - country: {id: turkey, name: Türkiye, alpha2: TR, alpha3: TUR}
              - city: {id: izmir, name: İzmir, region: {id: aegean, name: Ege}, time_zone: Europe/Istanbul}
              - currency: {id: lira, name: Türk lirası, symbol: ₺}
              - language: {id: turkish, name: Türkçe, alpha3: tur}
          - subscriber: {name: chessboard, do: register}
          - subscriber: {name: chessboard, do: receive}
          - expect: {subscriber: chessboard, records: 6, equals_replica: true, rule: R10}
    """)


def test_order_on_a_key(check: Check) -> None:
    versions = ", ".join(f"currency: {{id: franc, name: Franc {n}, code: CHF}}" for n in range(1, 13))
    check(
        """
        name: a downstream that follows a burst of changes ends at the last one
        steps:
          - subscriber: {name: chessboard, do: register, to: [currencies]}
          - burst: [$versions]
          - subscriber: {name: chessboard, do: receive}
          - expect: {currency: franc, fields: {name: Franc 12, archived: false}, rule: R10}
          - expect: {subscriber: chessboard, records: 1, equals_replica: true, rule: R10}
        """,
        versions=versions,
    )


def test_no_downstream_reads_talent(check: Check) -> None:
    check("""
        name: no downstream group holds a partition of Talent's topics
        steps:
          - language: {id: romansh, name: Romansh, alpha3: roh}
          - expect: {talent_readers: none}
    """)

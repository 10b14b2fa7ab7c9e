"""AC8: a record deleted in Talent lives on, and a resync names it without archiving it (R13)."""

from acceptance.harness.case_runner import Check


def test_deleted_records_are_named(check: Check) -> None:
    check("""
        name: the report names what Talent deleted from each handbook, and nothing is archived
        steps:
          - burst:
              - country: {id: serbia, name: Serbia, alpha2: RS}
              - country: {id: yugoslavia, name: Yugoslavia, alpha2: YU}
              - currency: {id: dinar, name: Dinar, code: RSD}
              - currency: {id: old-dinar, name: Old dinar, code: YUM}
              - language: {id: serbian, name: Serbian, alpha3: srp}
              - language: {id: serbo-croatian, name: Serbo-Croatian, alpha3: hbs}
          - burst:
              - city: {id: novi-sad, country: serbia, region: {id: vojvodina, name: Vojvodina}}
              - city: {id: titograd, country: yugoslavia, region: {id: zeta, name: Zeta}}
          - delete: {city: titograd}
          - delete: {country: yugoslavia}
          - delete: {currency: old-dinar}
          - delete: {language: serbo-croatian}
          - resync: {do: full, created_at: new, message_ids: new}
          - expect:
              rule: R13
              candidates: [{country: yugoslavia}, {region: zeta}, {city: titograd}, {currency: old-dinar},
                           {language: serbo-croatian}]
          - expect: {country: yugoslavia, fields: {archived: false}, published: 1, rule: R13}
          - expect: {region: zeta, fields: {archived: false}, published: 1, rule: R13}
          - expect: {city: titograd, fields: {archived: false}, published: 1, rule: R13}
          - expect: {currency: old-dinar, fields: {archived: false}, published: 1, rule: R13}
          - expect: {language: serbo-croatian, fields: {archived: false}, published: 1, rule: R13}
    """)


def test_repeats_change_nothing(check: Check) -> None:
    check("""
        name: a resync with the original times changes and publishes nothing
        steps:
          - country: {id: ghana, name: Ghana, alpha2: GH, at: 10s}
          - burst:
              - city: {id: kumasi, country: ghana, region: {id: ashanti, name: Ashanti}, at: 20s}
              - currency: {id: cedi, name: Cedi, code: GHS, at: 30s}
              - language: {id: akan, name: Akan, alpha3: aka, at: 40s}
          - resync: open
          - resync: {do: reemit, created_at: original, message_ids: original, only: [countries, currencies]}
          - resync: {do: reemit, created_at: original, message_ids: new, only: [cities, languages]}
          - resync: close
          - resync: reconcile
          - expect: {candidates: [], rule: R13, ruling: true}
          - resync: {do: full, created_at: original, message_ids: new}
          - expect: {candidates: [], rule: R13}
          - expect: {country: ghana, fields: {archived: false, at: 10s}, published: 1, rule: R13}
          - expect: {region: ashanti, fields: {archived: false}, published: 1, rule: R13}
          - expect: {city: kumasi, fields: {archived: false, at: 20s}, published: 1, rule: R13}
          - expect: {currency: cedi, fields: {archived: false, at: 30s}, published: 1, rule: R13}
          - expect: {language: akan, fields: {archived: false, at: 40s}, published: 1, rule: R13}
    """)


def test_tombstone(check: Check) -> None:
    check("""
        name: even a tombstone deletes nothing
        steps:
          - language: {id: latin, name: Latin, alpha3: lat}
          - tombstone: {language: latin}
          - expect: {language: latin, exists: true, rule: R13}
          - expect: {language: latin, fields: {archived: false}, published: 1, rule: R3, ruling: true}
    """)

name: the report names what Talent deleted from each handbook, and nothing is archived
covers: [AC8]
tags: [criteria]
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

name: a downstream that joins late rebuilds all five handbooks from the outgoing topics
covers: [AC9]
tags: [criteria]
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

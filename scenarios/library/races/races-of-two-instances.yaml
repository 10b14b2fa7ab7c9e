name: two instances race 60 times for a code, and for a region's country or name
covers: [INV-HND-2, INV-HND-3]
tags: [concurrency]
instances: 2
description: >
  Each burst is a race of its own: in one long burst the instances would drift apart and never meet.
  Of three names for a region the newest comes first, so that an older one is likely to be written after it.
steps:
  - burst:
      - country: {id: north, alpha2: QX}
      - country: {id: east, alpha2: QY}
      - country: {id: south, alpha2: QZ}
  - repeat:
      for:
        n: 20
        letter: [A, B, C, D, E, F, G, H, I, J, L, M, N, O, P, Q, R, S, T, U]
      steps:
        - burst:
            - currency: {id: coin-<n>-0, code: QM<letter>, partition: 0}
            - currency: {id: coin-<n>-1, code: QM<letter>, partition: 1}
            - currency: {id: coin-<n>-2, code: QM<letter>, partition: 2}
            - city: {id: town-<n>-0, country: north, region: {id: shire-<n>, name: Shire}, partition: 0}
            - city: {id: town-<n>-1, country: east, region: {id: shire-<n>, name: Shire}, partition: 1}
            - city: {id: town-<n>-2, country: south, region: {id: shire-<n>, name: Shire}, partition: 2}
        - burst:
            - language: {id: tongue-<n>-0, alpha3: qm<letter>, partition: 0}
            - language: {id: tongue-<n>-1, alpha3: qm<letter>, partition: 1}
            - language: {id: tongue-<n>-2, alpha3: qm<letter>, partition: 2}
            - city: {id: port-<n>-0, country: north, region: {id: coast-<n>, name: Coast}, partition: 0}
            - city: {id: port-<n>-1, country: east, region: {id: coast-<n>, name: Coast}, partition: 1}
            - city: {id: port-<n>-2, country: south, region: {id: coast-<n>, name: Coast}, partition: 2}
        - burst:
            - country: {id: land-<n>-0, alpha2: X<letter>, partition: 0}
            - country: {id: land-<n>-1, alpha2: X<letter>, partition: 1}
            - country: {id: land-<n>-2, alpha2: X<letter>, partition: 2}
            - city: {id: farm-<n>-0, country: north, region: {id: common, name: Name <n> 0}, at: 1h<n>m9s, partition: 0}
            - city: {id: farm-<n>-1, country: north, region: {id: common, name: Name <n> 1}, at: 1h<n>m8s, partition: 1}
            - city: {id: farm-<n>-2, country: north, region: {id: common, name: Name <n> 2}, at: 1h<n>m7s, partition: 2}

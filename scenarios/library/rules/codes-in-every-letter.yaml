name: codes are cased in every letter
covers: [step-3]
tags: [flows]
description: In a Turkish locale `i` and `I` are not each other's case. All codes are in the ranges left to users.
steps:
  - burst:
      - country: {id: land, alpha2: xi, alpha3: xii}
      - language: {id: tongue, alpha2: QI}
      - repeat:
          for:
            small: [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z]
            capital: [A, B, C, D, E, F, G, H, I, J, K, L, M, N, O, P, Q, R, S, T, U, V, W, X, Y, Z]
          steps:
            - currency: {id: coin-<small>, code: zz<small>}
            - language: {id: tongue-<small>, alpha3: QT<capital>}
  - burst:
      - currency: {id: rival, code: ZZI}
      - language: {id: rival, alpha3: qti}

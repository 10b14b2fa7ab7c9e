name: codes that look like booleans, numbers or missing values stay text
covers: [AC1, R3, step-3]
tags: [flows]
steps:
  - country: {id: namibia, name: Namibia, alpha2: NA}
  - country: {id: norway, name: Norway, alpha2: no}
  - country: {id: australia, name: Australia, alpha2: AU, numeric: 036}
  - language: {id: min-nan, name: Min Nan, alpha3: NAN}
  - expect: {country: namibia, fields: {alpha2: NA}, rule: R3}
  - expect: {country: norway, fields: {alpha2: NO}, rule: R3}
  - expect: {country: australia, fields: {numeric: 036}, rule: R3}
  - expect: {language: min-nan, fields: {alpha3: nan}, rule: R3}

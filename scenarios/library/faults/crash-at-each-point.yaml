name: a crash at any point between poll and publish loses nothing
covers: [R10]
description: On virtual each crash lands just after the named point. A real process is hit wherever it is.
steps:
  - burst:
      - country: {id: a, alpha2: XA}
      - fault: {do: crash, after: polled}
  - burst:
      - country: {id: b, alpha2: XB}
      - fault: {do: crash, after: committed}
  - burst:
      - country: {id: c, alpha2: XC}
      - fault: {do: crash, after: offsets-committed}
  # The saved event is not yet sent when a newer one on its key arrives.
  - burst:
      - country: {id: d, name: First, alpha2: XD}
      - fault: {do: kill, after: outbox-read}
      - country: {id: d, name: Second}
      - fault: {do: start}
      - fault: {do: crash, after: published}
  - expect: {country: a, exists: true, published: 1, rule: R10}
  - expect: {country: b, exists: true, published: 1, rule: R10}
  - expect: {country: c, exists: true, published: 1, rule: R10}
  - expect: {country: d, fields: {name: Second}, published: 2, rule: R10}

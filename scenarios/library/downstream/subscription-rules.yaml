name: a subscription keeps its schedule, cannot be edited, and is refused for Talent's topics
covers: [AC9]
steps:
  - subscriber: {name: shortcut, do: register, to: [talent.microservices.handbook.countries.v2]}
  - expect: {subscriber: shortcut, state: refused, records: 0}
  - subscriber: {name: reports, do: register, to: [countries], every: 1h}
  - country: {id: nepal, name: Nepal, alpha2: NP}
  - language: {id: nepali, name: Nepali, alpha2: ne}
  - expect: {subscriber: reports, records: 0}
  - subscriber: {name: reports, do: edit, to: [countries, languages]}
  - subscriber: {name: reports, do: receive}
  - expect: {subscriber: reports, state: active, records: 1}
  - subscriber: {name: reports, do: replace, to: [countries, languages]}
  - expect: {subscriber: reports, records: 2, equals_replica: true}
  - subscriber: {name: reports, do: cancel}
  - country: {id: bhutan, name: Bhutan, alpha2: BT}
  - expect: {subscriber: reports, state: cancelled, records: 2}

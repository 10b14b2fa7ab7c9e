name: an instance that thaws after the other took over undoes nothing
covers: [R10]
steps:
  # The first instance is alone until it has published, so it is the one whose relay leads.
  - currency: {id: yen, name: Yen, code: JPY}
  - fault: add-instance
  - burst:
      - currency: {id: won, name: Before, code: KRW, partition: 0}
      - currency: {id: baht, name: Before, code: THB, partition: 1}
      - currency: {id: dong, name: Before, code: VND, partition: 2}
      - fault: {do: freeze, after: outbox-read}
      - currency: {id: won, name: After, partition: 0}
      - currency: {id: baht, name: After, partition: 1}
      - currency: {id: dong, name: After, partition: 2}
      - wait: 8s
      - fault: thaw
  - expect: {currency: won, fields: {name: After}, published: 2, rule: R10}
  - expect: {currency: baht, fields: {name: After}, published: 2, rule: R10}
  - expect: {currency: dong, fields: {name: After}, published: 2, rule: R10}

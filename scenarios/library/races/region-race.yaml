name: two instances race to put one region in different countries, and one city wins
covers: [AC7, R7]
instances: 2
description: Which city wins is free. The checker holds the sync to one winner and a dead letter for each loser.
steps:
  - country: {id: austria, alpha2: AT}
  - country: {id: italy, alpha2: IT}
  - country: {id: switzerland, alpha2: CH}
  - burst:
      - city: {id: innsbruck, country: austria, region: tyrol, partition: 0}
      - city: {id: bolzano, country: italy, region: tyrol, partition: 1}
      - city: {id: samnaun, country: switzerland, region: tyrol, partition: 2}
  - expect: {region: tyrol, exists: true, published: 1, rule: R7}
  - expect: {metric: dlq, at_least: 2, rule: R7}

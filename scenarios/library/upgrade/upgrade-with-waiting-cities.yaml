name: a city that waited under the old build is released by the new one
covers: [upgrade-waiting]
tags: [upgrade, servers]
description: Nothing else happens in between, so that a short retry budget can last through the upgrade.
steps:
  - country: {id: land, alpha2: XA}
  - burst:
      - city: {id: early, country: late, region: {id: shire, name: Shire}, time_zone: Europe/Oslo}
      - city: {id: also-early, name: Ранний, country: late}
  - fault: upgrade
  - country: {id: late, alpha2: XB}

name: the counters grow by what happened, and each outcome is logged
tags: [observability]
description: >
  No event here has a stale or archived region, since a sync may count those or not.
  No two times are the same second, so that a log cannot give one for another.
steps:
  - country: {id: land, alpha2: XA, at: 1m1s, message_id: land-1}
  - burst:
      - city: {id: town, country: land, region: shire, at: 1m2s, message_id: town-1}
      - currency: {id: coin, code: XAA, at: 1m3s, message_id: coin-1}
      - language: {id: tongue, alpha3: qaa, at: 1m4s, message_id: tongue-1}
      - country: {id: other-land, alpha2: XB, at: 1m5s}
  - expect: {metric: stale_events, at_most: 0, rule: handbook_sync_stale_events_total}
  - burst:
      - country: {id: land, at: 2m1s}
      - city: {id: town, region: null, at: 2m2s}
      - currency: {id: coin, at: 2m3s}
      - language: {id: tongue, at: 2m4s}
  - burst:
      - country: {id: land, at: 11s}
      - city: {id: town, at: 12s}
      - currency: {id: coin, at: 13s}
      - language: {id: tongue, at: 14s}
  - expect: {metric: stale_events, exactly: 4, rule: handbook_sync_stale_events_total}
  - expect: {metric: dlq, at_most: 0, rule: handbook_sync_dlq_total}
  - burst:
      - currency: {id: rival, code: XAA, at: 3m1s}
      - city: {id: stray, country: other-land, region: shire, at: 3m2s}
  - expect: {metric: dlq, exactly: 2, rule: handbook_sync_dlq_total}
  - city: {id: orphan, country: nowhere, at: 3m3s}
  - drain
  - expect: {metric: dlq, exactly: 3, rule: handbook_sync_dlq_total}
  - expect: {metric: retries, at_least: 1, rule: handbook_sync_retries_total}
  - expect: {metric: stale_events, at_most: 4, rule: handbook_sync_stale_events_total}
  - expect: {metric: auto_restores, at_most: 0, rule: handbook_sync_auto_restores_total}
  # The use case calls a repeat "stale or repeated" too, so these come after the last count of stale events.
  - burst:
      - country: {id: land, at: 4m1s, message_id: land-1}
      - city: {id: town, at: 4m2s, message_id: town-1}
      - currency: {id: coin, at: 4m3s, message_id: coin-1}
      - language: {id: tongue, at: 4m4s, message_id: tongue-1}

rule_files: [../../reference_sync/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy sync raises nothing
    interval: 1m
    input_series:
      - {series: handbook_sync_progress_timestamp_seconds, values: 0+60x30}
      - {series: 'handbook_sync_lag_seconds_count', values: 0+9x30}
      - {series: 'handbook_sync_lag_seconds_bucket{le="900.0"}', values: 0+9x30}
      - {series: 'handbook_sync_dlq_total{type="city",code="X"}', values: 0+0x30}
      - {series: handbook_sync_conflicts, values: 0+0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each alert fires for its cause
    interval: 1m
    input_series:
      - {series: handbook_sync_progress_timestamp_seconds, values: 0+60x30}
      - {series: 'handbook_sync_lag_seconds_count', values: 0+9x30}
      - {series: 'handbook_sync_lag_seconds_bucket{le="900.0"}', values: 0+8x30}
      - {series: 'handbook_sync_dlq_total{type="city",code="X"}', values: 0+0x15 1+0x15}
      - {series: 'handbook_sync_contract_mismatch_total{type="city"}', values: 0+0x15 1+0x15}
      - {series: handbook_sync_conflicts, values: 1+0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HandbookSyncDeadLetter"}', value: 1}
          - {labels: '{alertname="HandbookSyncConflict"}', value: 1}
          - {labels: '{alertname="HandbookSyncLagging"}', value: 1}
          - {labels: '{alertname="HandbookSyncContractMismatch"}', value: 1}

  - name: a consumer that stalls, and one that is gone
    interval: 1m
    input_series:
      - {series: handbook_sync_progress_timestamp_seconds, values: 0+0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: count by (alertname) (ALERTS)
        eval_time: 18m
        exp_samples: [{labels: '{alertname="HandbookSyncLagging"}', value: 1}]
      - expr: count by (alertname) (ALERTS)
        eval_time: 50m
        exp_samples: [{labels: '{alertname="HandbookSyncLagging"}', value: 1}]

  - name: one instance that is in trouble beside a healthy one
    interval: 1m
    input_series:
      - {series: 'handbook_sync_progress_timestamp_seconds{instance="a"}', values: 0+0x20}
      - {series: 'handbook_sync_progress_timestamp_seconds{instance="b"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 18m
        exp_samples: [{labels: '{alertname="HandbookSyncLagging"}', value: 1}]

  - name: messages are missed while it runs, and as it starts
    interval: 1m
    input_series:
      - {series: 'handbook_sync_missed_total{type="city"}', values: 0+0x19 4+0x30}
      - {series: 'handbook_sync_missed_total{type="country"}', values: _x20 2+0x30}
      - {series: 'handbook_sync_missed_total{type="currency"}', values: 0+0x50}
    promql_expr_test:
      - expr: count by (type) (ALERTS{alertname="HandbookSyncMessagesMissed"})
        eval_time: 22m
        exp_samples: [{labels: '{type="city"}', value: 1}, {labels: '{type="country"}', value: 1}]
      - {expr: 'ALERTS{alertname="HandbookSyncMessagesMissed"}', eval_time: 45m, exp_samples: []}

groups:
  - name: example
    rules:
      - alert: DeadLetter
        expr: increase(example_rejected_total[10m]) > 0
      - alert: Conflict
        expr: increase(example_clashed_total[10m]) > 0
      - alert: Lag
        expr: rate(example_lag_seconds_sum[5m]) / rate(example_lag_seconds_count[5m]) > 900
      - alert: ContractMismatch
        expr: increase(example_odd_version_total[10m]) > 0

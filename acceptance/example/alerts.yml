groups:
  - name: example
    rules:
      - alert: DeadLetter
        expr: increase(example_rejected_total[10m]) > 0
      - alert: Conflict
        expr: increase(example_clashed_total[10m]) > 0
      - alert: Lag
        expr: rate(example_lag_seconds_sum[5m]) / rate(example_lag_seconds_count[5m]) > 900
      # Lag is measured as an event applies, so it stays low once the sync has stopped.
      - alert: Stopped
        expr: up{job="example"} == 0 or absent(up{job="example"})
        for: 15m
      - alert: ContractMismatch
        expr: increase(example_odd_version_total[10m]) > 0

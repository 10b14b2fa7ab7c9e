# Prometheus rules for handbook-sync. Check them with: promtool check rules alerts.yml
groups:
  - name: handbook-sync
    rules:
      - alert: HandbookSyncDeadLetter
        expr: sum by (type, code) (increase(handbook_sync_dlq_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.type }} message was dead-lettered with {{ $labels.code }}"
          action: handbook-sync dlq list

      - alert: HandbookSyncConflict
        expr: max(handbook_sync_conflicts) > 0
        labels: {severity: warning}
        annotations:
          summary: A record is in Conflict, and stays so until an event applies
          action: handbook-sync dlq list

      # Lag is only measured when an event applies, so a stopped or absent consumer needs its own terms.
      # One instance in trouble is enough: no other reads its partitions.
      - alert: HandbookSyncLagging
        expr: |
          (
            sum(increase(handbook_sync_lag_seconds_count[5m]))
              > sum(increase(handbook_sync_lag_seconds_bucket{le=~"900(.0)?"}[5m]))
          )
          or (time() - min(handbook_sync_progress_timestamp_seconds) > 900)
          or absent_over_time(handbook_sync_progress_timestamp_seconds[15m])
        labels: {severity: critical}
        annotations:
          summary: Changes are more than 15 minutes late, or the sync has not worked for that long
          action: handbook-sync status

      - alert: HandbookSyncContractMismatch
        expr: sum by (type) (increase(handbook_sync_contract_mismatch_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Talent sent a {{ $labels.type }} message whose ContractVersion is not 2"
          action: Compare Talent's new contract with the fields that the sync reads

      # Most are found as the service starts, before the first scrape, where `increase` sees nothing.
      - alert: HandbookSyncMessagesMissed
        expr: |
          increase(handbook_sync_missed_total[15m]) > 0
          or (handbook_sync_missed_total > 0 unless handbook_sync_missed_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: "Kafka dropped {{ $labels.type }} messages before the sync had read them"
          action: Have Talent re-emit its records

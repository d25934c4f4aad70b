# Prometheus rules for the metrics that --metrics writes. The times suit a run every 15 minutes.
groups:
  - name: tagledger
    rules:
      - alert: TagledgerLogStale
        expr: time() - tagledger_last_success_timestamp_seconds{command=~"extract|sync"} > 3600
        annotations:
          summary: The log {{ $labels.log }} has not been brought up to date with git for an hour.
      - alert: TagledgerStoreLagging
        expr: max by (log) (tagledger_head_run) > max by (log) (tagledger_store_run) or max by (log) (tagledger_pending_runs) > 0
        for: 1h
        annotations:
          summary: The database has been behind the log {{ $labels.log }} for an hour.
      - alert: TagledgerImportStale
        expr: time() - tagledger_last_success_timestamp_seconds{command="import"} > 3600
        annotations:
          summary: No import of the log {{ $labels.log }} has finished for an hour.
      - alert: TagledgerFailing
        expr: tagledger_exit_code > 0 and tagledger_exit_code != 5
        for: 1h
        annotations:
          summary: "{{ $labels.command }} of {{ $labels.log }} keeps ending with exit code {{ $value }}."
      - alert: TagledgerEntitiesHeld
        expr: max by (log) (tagledger_held_entities) > 0
        for: 1d
        annotations:
          summary: Entities of {{ $labels.log }} have been held for a day. Run `tagledger problems`.

# Alerts for a watcher's /metrics. They assume that its scrape job is named lakemirror.
groups:
  - name: lakemirror
    rules:
      - alert: LakemirrorDown
        expr: up{job="lakemirror"} == 0 or absent(up{job="lakemirror"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A watcher does not answer, so its mirrors may be stale.

      - alert: LakemirrorTableRefused
        expr: lakemirror_table_refused == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.table }} is refused. `lakemirror status` gives the remedy."

      - alert: LakemirrorTableFailing
        expr: lakemirror_table_up == 0 unless lakemirror_table_refused == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "The syncs of {{ $labels.table }} fail. The watcher's log says why."

      - alert: LakemirrorLagging
        expr: lakemirror_lag_seconds > 900 unless lakemirror_table_up == 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The mirror of {{ $labels.table }} is over 15 minutes behind."

      - alert: LakemirrorVersionsSkipped
        expr: increase(lakemirror_gaps_total[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "The mirror of {{ $labels.table }} has skipped versions, which time travel lacks."

      - alert: LakemirrorNoTables
        expr: lakemirror_tables == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A watcher has no table. Check its sources, its globs and its shard.

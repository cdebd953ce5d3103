# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: each table that has stopped raises one alert, and a healthy one none
    interval: 1m
    input_series:
      - { series: 'up{job="lakemirror"}', values: 1x30 }
      - { series: 'lakemirror_table_up{table="healthy"}', values: 1x30 }
      - { series: 'lakemirror_lag_seconds{table="healthy"}', values: 2x30 }
      - { series: 'lakemirror_table_up{table="refused"}', values: 0x30 }
      - { series: 'lakemirror_table_refused{table="refused"}', values: 1x30 }
      - { series: 'lakemirror_lag_seconds{table="refused"}', values: 0+60x30 }
      - { series: 'lakemirror_table_up{table="failing"}', values: 0x30 }
      - { series: 'lakemirror_table_refused{table="failing"}', values: 0x30 }
      - { series: 'lakemirror_table_up{table="hanging"}', values: 1x30 }
      - { series: 'lakemirror_lag_seconds{table="hanging"}', values: 0+60x30 }
    promql_expr_test:
      - expr: count by (alertname, table) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="LakemirrorTableRefused", table="refused"}', value: 1 }
          - { labels: '{alertname="LakemirrorTableFailing", table="failing"}', value: 1 }
          - { labels: '{alertname="LakemirrorLagging", table="hanging"}', value: 1 }

  - name: a watcher that is not scraped at all is down
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="LakemirrorDown"}', value: 1 }

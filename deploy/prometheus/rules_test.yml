# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: each rule fires for the instance `bad`, and none for `good`, which is just inside each limit
    interval: 1m
    input_series:
      - { series: 'up{job="baton", instance="bad"}', values: 0x15 }
      - { series: 'up{job="baton", instance="good"}', values: 1x15 }
      - { series: 'baton_info{instance="bad", name="QM2"}', values: 1x15 }
      - { series: 'baton_info{instance="good", name="QM1"}', values: 1x15 }
      - { series: 'baton_info{instance="standby", name="QM1"}', values: 1x15 }
      - { series: 'baton_info{instance="lost", name="QM3"}', values: 1x15 }
      - { series: 'baton_active{instance="bad"}', values: 1x15 }
      - { series: 'baton_active{instance="good"}', values: 1x15 }
      - { series: 'baton_active{instance="standby"}', values: 0x15 }
      - { series: 'baton_active{instance="lost"}', values: 0x15 }

      - { series: 'baton_queue_depth{instance="bad", queue="FULL", purpose="plain"}', values: 10x15 }
      - { series: 'baton_queue_max_depth{instance="bad", queue="FULL", purpose="plain"}', values: 10x15 }
      - { series: 'baton_queue_depth{instance="bad", queue="NEAR", purpose="plain"}', values: 9x15 }
      - { series: 'baton_queue_max_depth{instance="bad", queue="NEAR", purpose="plain"}', values: 10x15 }
      - { series: 'baton_queue_depth{instance="good", queue="Q", purpose="plain"}', values: 8x15 }
      - { series: 'baton_queue_max_depth{instance="good", queue="Q", purpose="plain"}', values: 10x15 }
      - { series: 'baton_queue_halts{instance="bad", queue="Q"}', values: 1x15 }
      - { series: 'baton_queue_halts{instance="good", queue="Q"}', values: 0x15 }
      - { series: 'baton_queue_depth{instance="bad", queue="NONE", purpose="token"}', values: 0x15 }
      - { series: 'baton_queue_depth{instance="bad", queue="TWO", purpose="token"}', values: 2x15 }
      - { series: 'baton_queue_depth{instance="good", queue="ONE", purpose="token"}', values: 1x15 }
      - { series: 'baton_queue_depth{instance="good", queue="TWO", purpose="token"}', values: 2x15 }
      - { series: 'baton_queue_max_depth{instance="good", queue="TWO", purpose="token"}', values: 2x15 }
      - { series: 'baton_queue_depth{instance="bad", queue="DLQ", purpose="dead_letter"}', values: 0+1x15 }
      - { series: 'baton_queue_depth{instance="good", queue="DLQ", purpose="dead_letter"}', values: 7x15 }

      - { series: 'baton_latency_seconds_bucket{instance="bad", le="10"}', values: 0+90x15 }
      - { series: 'baton_latency_seconds_bucket{instance="bad", le="60"}', values: 0+100x15 }
      - { series: 'baton_latency_seconds_bucket{instance="bad", le="+Inf"}', values: 0+100x15 }
      - { series: 'baton_latency_seconds_bucket{instance="good", le="10"}', values: 0+100x15 }
      - { series: 'baton_latency_seconds_bucket{instance="good", le="+Inf"}', values: 0+100x15 }
      - { series: 'baton_oldest_unit_of_work_seconds{instance="bad"}', values: 301x15 }
      - { series: 'baton_oldest_unit_of_work_seconds{instance="good"}', values: 300x15 }
      - { series: 'baton_connections{instance="bad"}', values: 81x15 }
      - { series: 'baton_max_connections{instance="bad"}', values: 100x15 }
      - { series: 'baton_connections{instance="good"}', values: 9000x15 }
      - { series: 'baton_failed_logins_total{instance="bad"}', values: 0+5x15 }
      - { series: 'baton_failed_logins_total{instance="good"}', values: 0+3x15 }

      # A failing gateway changes between two states.
      - { series: 'baton_gateway_state{instance="bad", state="retrying"}', values: 1x14 stale }
      - { series: 'baton_gateway_state{instance="bad", state="connecting"}', values: _x15 1 }
      - { series: 'baton_gateway_state{instance="good", state="inactive"}', values: 1x15 }
      - { series: 'baton_store_ready{instance="bad"}', values: 0x15 }
      - { series: 'baton_store_ready{instance="good"}', values: 1x15 }
      - { series: 'baton_store_writing_seconds{instance="bad"}', values: 0+60x15 }
      - { series: 'baton_store_sync_seconds_bucket{instance="good", le="1"}', values: 0+100x15 }
      - { series: 'baton_store_sync_seconds_bucket{instance="good", le="+Inf"}', values: 0+100x15 }
      - { series: 'baton_disk_free_bytes{instance="bad"}', values: 4x15 }
      - { series: 'baton_disk_size_bytes{instance="bad"}', values: 100x15 }
      - { series: 'baton_disk_free_bytes{instance="good"}', values: 5x15 }
      - { series: 'baton_disk_size_bytes{instance="good"}', values: 100x15 }
      - { series: 'process_resident_memory_bytes{instance="bad"}', values: 91x15 }
      - { series: 'baton_memory_limit_bytes{instance="bad"}', values: 100x15 }
      - { series: 'process_resident_memory_bytes{instance="good"}', values: 90x15 }
      - { series: 'baton_memory_limit_bytes{instance="good"}', values: 100x15 }

      - { series: 'baton_replica_up{instance="bad", node="2"}', values: 0x15 }
      - { series: 'baton_replica_lag_seconds{instance="bad", node="2"}', values: 99x15 }
      - { series: 'baton_replica_up{instance="bad", node="3"}', values: 1x15 }
      - { series: 'baton_replica_lag_seconds{instance="bad", node="3"}', values: 31x15 }
      - { series: 'baton_replica_up{instance="good", node="2"}', values: 1x15 }
      - { series: 'baton_replica_lag_seconds{instance="good", node="2"}', values: 30x15 }
      - { series: 'baton_replica_up{instance="standby", node="3"}', values: 0x15 }
      - { series: 'baton_certificate_expiry_timestamp_seconds{instance="bad"}', values: 2592000x15 }
      - { series: 'baton_certificate_expiry_timestamp_seconds{instance="good"}', values: 2600000x15 }
    promql_expr_test:
      - expr: count by (alertname, instance, name, queue, node) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="BatonDown", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonNoActiveInstance", name="QM3"}', value: 1 }
          - { labels: '{alertname="BatonQueueFull", instance="bad", queue="FULL"}', value: 1 }
          - { labels: '{alertname="BatonQueueFilling", instance="bad", queue="NEAR"}', value: 1 }
          - { labels: '{alertname="BatonQueueHalted", instance="bad", queue="Q"}', value: 1 }
          - { labels: '{alertname="BatonTokenMissing", instance="bad", queue="NONE"}', value: 1 }
          - { labels: '{alertname="BatonTokenExtra", instance="bad", queue="TWO"}', value: 1 }
          - { labels: '{alertname="BatonDeadLettersGrowing", instance="bad", queue="DLQ"}', value: 1 }
          - { labels: '{alertname="BatonLatencyHigh", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonOldUnitOfWork", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonConnectionsNearLimit", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonLoginsFailing", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonGatewayDown", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonStoreNotReady", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonDiskSlow", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonDiskLow", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonMemoryHigh", instance="bad"}', value: 1 }
          - { labels: '{alertname="BatonReplicaDown", instance="bad", node="2"}', value: 1 }
          - { labels: '{alertname="BatonReplicaLagging", instance="bad", node="3"}', value: 1 }
          - { labels: '{alertname="BatonCertificateExpiring", instance="bad"}', value: 1 }

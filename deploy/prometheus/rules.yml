# Alert rules for Baton's /metrics. They expect the scrape job to be called `baton`.
groups:
  - name: baton
    rules:
      - alert: BatonDown
        expr: up{job="baton"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          remedy: Run `baton diagnose` on its host.

      - alert: BatonNoActiveInstance
        expr: max by (name) (baton_active * on (job, instance) group_left (name) baton_info) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }} has only standbys"
          remedy: See `baton replica status`.

      - alert: BatonQueueFull
        expr: baton_queue_depth{purpose!="token"} >= baton_queue_max_depth
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.queue }} is full"
          remedy: Start or mend its consumers, or raise its max_depth.

      - alert: BatonQueueFilling
        expr: 0.8 < baton_queue_depth{purpose!="token"} / baton_queue_max_depth < 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} is {{ $value | humanizePercentage }} full"
          remedy: Start or mend its consumers, or raise its max_depth.

      - alert: BatonQueueHalted
        expr: baton_queue_halts > 0
        labels: { severity: critical }
        annotations:
          summary: "A poison message has halted {{ $labels.queue }}"
          remedy: Look at it with `baton queue show`, then run `baton queue resume`.

      - alert: BatonTokenMissing
        expr: baton_queue_depth{purpose="token"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.queue }} has no token"
          remedy: See `baton token status`.

      - alert: BatonTokenExtra
        expr: baton_queue_depth{purpose="token"} > 1 unless baton_queue_depth == baton_queue_max_depth
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} has {{ $value }} tokens"
          remedy: See `baton token status`. If so many are meant, set max_depth to that number.

      - alert: BatonDeadLettersGrowing
        expr: delta(baton_queue_depth{purpose="dead_letter"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} is growing"
          remedy: The console's page of dead letters has the reasons.

      - alert: BatonLatencyHigh
        expr: histogram_quantile(0.99, rate(baton_latency_seconds_bucket[5m])) > 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Messages on {{ $labels.instance }} wait over 10 s for a consumer"
          remedy: Run `baton diagnose`.

      - alert: BatonOldUnitOfWork
        expr: baton_oldest_unit_of_work_seconds > 300
        labels: { severity: warning }
        annotations:
          summary: "A unit of work on {{ $labels.instance }} has been open for over 5 minutes"
          remedy: Find it with `baton connection list`.

      - alert: BatonConnectionsNearLimit
        expr: baton_connections / baton_max_connections > 0.8
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of the connections that it allows"
          remedy: Look for a leak with `baton connection list`, or raise max_connections.

      - alert: BatonLoginsFailing
        expr: increase(baton_failed_logins_total[5m]) > 20
        labels: { severity: warning }
        annotations:
          summary: "Logins to {{ $labels.instance }} are failing"
          remedy: The audit log says whose, and from where.

      - alert: BatonGatewayDown
        expr: max without (state) (baton_gateway_state{state=~"connecting|retrying|stopped"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.family }} {{ $labels.gateway }} is not running"
          remedy: The console's network page has the cause.

      - alert: BatonStoreNotReady
        expr: baton_store_ready == 0
        labels: { severity: critical }
        annotations:
          summary: "The store {{ $labels.store }} is full or unavailable"
          remedy: See `baton store list`.

      - alert: BatonDiskSlow
        expr: histogram_quantile(0.99, rate(baton_store_sync_seconds_bucket[5m])) > 1 or baton_store_writing_seconds > 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Syncs of {{ $labels.store }} take over a second"
          remedy: Look for other load on its disk.

      - alert: BatonDiskLow
        expr: baton_disk_free_bytes / baton_disk_size_bytes < 0.05
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full"
          remedy: Consume or purge a backlog, or add space.

      - alert: BatonMemoryHigh
        expr: process_resident_memory_bytes / baton_memory_limit_bytes > 0.9
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near its memory limit"
          remedy: Lower its cache's limit, or give it more memory.

      - alert: BatonReplicaDown
        expr: baton_replica_up == 0 and on (job, instance) baton_active == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Node {{ $labels.node }} is not following {{ $labels.instance }}"
          remedy: See `baton replica status`.

      - alert: BatonReplicaLagging
        expr: baton_replica_lag_seconds > 30 and baton_replica_up == 1 and on (job, instance) baton_active == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Node {{ $labels.node }} is over 30 s behind {{ $labels.instance }}"
          remedy: Check its disk, and the network between them.

      - alert: BatonCertificateExpiring
        expr: baton_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The certificate {{ $labels.subject }} expires within 30 days"
          remedy: Renew it.

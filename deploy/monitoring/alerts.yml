# Every replica reports the figures of every table, so the rules take the maximum.
groups:
  - name: cdclake
    rules:
      - alert: CdclakeLakeUnreadable
        expr: min(cdclake_lake_readable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot list the lake
          description: Run `cdclake status` with its settings, and check the store, its credentials and its permissions.

      - alert: CdclakeWarning
        expr: max by (table, code) (cdclake_warnings) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} {{ $labels.table }}"
          description: Run `cdclake status`, which says what to do. If only a replica finds a table `slow`, check its load and its way to the store.

      - alert: CdclakeStale
        # The newest change of a quiet table says nothing about the present.
        expr: |
          max by (table) (cdclake_table_freshness_seconds) > 300
          and max by (table) (rate(cdclake_table_changes_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} is {{ $value | humanizeDuration }} behind its database"
          description: If Kafka lag is high, add connectors and ingestor replicas. If not, look at Debezium.

      - alert: CdclakeWALHeld
        # Only a running sync measures its slot, so a silent one counts too.
        expr: |
          max by (source) (cdclake_source_wal_held_bytes) > 4 * 1024 ^ 3
          or time() - max by (source) (cdclake_source_seen_timestamp_seconds) > 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The slot of {{ $labels.source }} holds back WAL, which can fill its server's disk"
          description: Run `cdclake status`. Start the sync, or end it for good with `cdclake sync --remove`.

      - alert: CdclakePublishingBehind
        expr: |
          max by (table, format) (cdclake_table_publish_behind_seconds)
          > on (table) group_left max by (table) (cdclake_table_publish_every_seconds) + 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Readers of {{ $labels.table }} in {{ $labels.format }} are {{ $value | humanizeDuration }} behind"
          description: Read the writer's log, check that the compactor is scheduled, or run `cdclake publish`.

      - alert: CdclakeServerErrors
        expr: |
          sum by (function) (rate(cdclake_requests_total{code=~"5.."}[5m]))
          / sum by (function) (rate(cdclake_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.function }} fails {{ $value | humanizePercentage }} of its requests"
          description: Its log gives the cause of each. OpenFaaS's Kafka connector does not resend a record that failed.

      - alert: CdclakeIngestRefused
        expr: sum by (code) (rate(cdclake_requests_total{function="cdc-ingestor", code=~"400|401|409"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The ingestor keeps answering {{ $labels.code }}
          description: The sender's log has the reason. For a 401, check its token or LAKE_OPEN_TOPICS.

      - alert: CdclakeOverloaded
        expr: sum by (function) (rate(cdclake_requests_total{code="429"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.function }} is turning requests away"
          description: Add replicas, or raise LAKE_MAX_REQUESTS.

      - alert: CdclakeServiceNotRunning
        expr: time() - max by (service) (cdclake_service_last_run_timestamp_seconds) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} has not run for over 15 minutes
          description: Check the cron connector and the function's schedule annotation.

      - alert: CdclakeServiceFailing
        expr: max by (service) (cdclake_service_failures) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} keeps failing on part of the lake
          description: Its log names the table. Run `cdclake verify` on it.

      - alert: CdclakePartitionStopped
        expr: max by (topic, partition) (cdclake_connect_partition_stopped) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The connector has stopped {{ $labels.topic }}, partition {{ $labels.partition }}
          description: Its log says why and how to go on. Act before Kafka's retention drops the records.

      - alert: CdclakeKafkaLag
        expr: sum by (topic) (cdclake_connect_lag_records) > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} records of {{ $labels.topic }} wait in Kafka"
          description: Add connectors, up to one for each partition, and ingestor replicas.

# LAKE_URL=s3://bucket/lake REGISTRY=registry.example.com/team faas-cli up --tag sha
# docs/deploy.md has the steps before and after.
version: 1.0
provider:
  name: openfaas
  gateway: http://127.0.0.1:8080

configuration:
  copy: [go.work, go.work.sum, go.mod, go.sum, shared, internal, functions]

functions:
  cdc-ingestor:
    lang: lake-go
    handler: ./functions/cdc-ingestor
    image: ${REGISTRY:-localhost:5000}/cdc-ingestor:latest
    build_args: {FUNCTION: cdc-ingestor}
    annotations:
      # Community Edition takes one name here. `cdclake connect --topics` takes any number.
      topic: ${TOPIC:-postgres.public.orders}
      com.openfaas.ready.http.path: /_/ready
    labels: {com.openfaas.scale.min: "2", com.openfaas.scale.max: "5"}
    secrets: &secrets [s3-access-key, s3-secret-key, lake-write-token, lake-read-token, lake-access]
    requests: {memory: 256Mi, cpu: 100m}
    limits: {memory: 1Gi}
    readonly_root_filesystem: true
    # Never set max_inflight: its 429 makes OpenFaaS's Kafka connector drop a record, and streamed answers leak its slots.
    environment: &environment
      LAKE_URL: "${LAKE_URL}"
      S3_ENDPOINT_URL: "${S3_ENDPOINT_URL}"
      S3_REGION: "${S3_REGION}"
      # OpenFaaS's Kafka connector sends no token, and drops what is refused. If you use it, list its topics here.
      LAKE_OPEN_TOPICS: "${LAKE_OPEN_TOPICS}"
      # A topic that is not listed gets a table named after it.
      LAKE_TABLES: |
        tables:
          orders:
            topics: [postgres.public.orders]
      # Each layer outlasts the one inside it, and all end within the gateway's 60 s.
      LAKE_TIME_BUDGET: 50s
      exec_timeout: 55s
      read_timeout: 58s
      write_timeout: 58s

  cdc-query:
    lang: lake-go
    handler: ./functions/cdc-query
    image: ${REGISTRY:-localhost:5000}/cdc-query:latest
    build_args: {FUNCTION: cdc-query}
    annotations:
      com.openfaas.ready.http.path: /_/ready
    labels: {com.openfaas.scale.min: "1", com.openfaas.scale.max: "5"}
    secrets: *secrets
    requests: {memory: 128Mi, cpu: 50m}
    limits: {memory: 512Mi}
    readonly_root_filesystem: true
    environment: *environment

  compactor:
    lang: lake-go
    handler: ./functions/compactor
    image: ${REGISTRY:-localhost:5000}/compactor:latest
    build_args: {FUNCTION: compactor}
    annotations:
      topic: cron-function
      schedule: "* * * * *"
      com.openfaas.ready.http.path: /_/ready
    labels: &single {com.openfaas.scale.min: "1", com.openfaas.scale.max: "1"}
    secrets: *secrets
    requests: {memory: 256Mi, cpu: 50m}
    limits: {memory: 1Gi}
    readonly_root_filesystem: true
    environment: *environment

  cleaner:
    lang: lake-go
    handler: ./functions/cleaner
    image: ${REGISTRY:-localhost:5000}/cleaner:latest
    build_args: {FUNCTION: cleaner}
    annotations:
      topic: cron-function
      schedule: "*/5 * * * *"
      com.openfaas.ready.http.path: /_/ready
    labels: *single
    secrets: *secrets
    requests: {memory: 128Mi, cpu: 50m}
    limits: {memory: 512Mi}
    readonly_root_filesystem: true
    environment: *environment

  cdc-sql:
    lang: lake-go
    handler: ./functions/cdc-sql
    image: ${REGISTRY:-localhost:5000}/cdc-sql:latest
    build_args: {FUNCTION: cdc-sql, CGO_ENABLED: "1", TAGS: sql}
    annotations:
      topic: cron-function
      schedule: "* * * * *"
      com.openfaas.ready.http.path: /_/ready
    labels: {com.openfaas.scale.min: "1", com.openfaas.scale.max: "3"}
    secrets: *secrets
    requests: {memory: 256Mi, cpu: 50m}
    limits: {memory: 2Gi}
    readonly_root_filesystem: true
    environment: *environment

  # If your changes come only through Kafka, remove this function. It needs the secret lake-source-url.
  cdc-sync:
    lang: lake-go
    handler: ./functions/cdc-sync
    image: ${REGISTRY:-localhost:5000}/cdc-sync:latest
    build_args: {FUNCTION: cdc-sync}
    annotations:
      topic: cron-function
      schedule: "* * * * *"
      com.openfaas.ready.http.path: /_/ready
    labels: *single
    secrets: [s3-access-key, s3-secret-key, lake-write-token, lake-read-token, lake-access, lake-source-url]
    requests: {memory: 256Mi, cpu: 100m}
    limits: {memory: 1Gi}
    readonly_root_filesystem: true
    environment: *environment

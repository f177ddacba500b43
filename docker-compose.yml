# The whole pipeline on one machine: docker compose up --build --wait
# Then open http://127.0.0.1:8080/function/cdc-query/ui/ with the token demo-read.
# The passwords are for a trial, which is why every port is on loopback.
name: cdclake

x-function: &function
  read_only: true
  mem_limit: 1g
  restart: unless-stopped
  stop_grace_period: 65s
  # /tmp has the watchdog's lock file and all that spills. A tmpfs would count as the container's memory.
  volumes: [/tmp, ./deploy/compose/tables.yml:/etc/cdclake/tables.yml:ro]
  depends_on:
    bucket: {condition: service_completed_successfully}
  environment: &environment
    LAKE_URL: s3://lake/cdc
    LAKE_TABLES: /etc/cdclake/tables.yml
    LAKE_READ_TOKEN: ${LAKE_READ_TOKEN:-demo-read}
    LAKE_WRITE_TOKEN: &write-token ${LAKE_WRITE_TOKEN:-demo-write}
    LAKE_ACCESS: ${LAKE_ACCESS:-}
    LAKE_MASK_KEY: ${LAKE_MASK_KEY:-}
    S3_ENDPOINT_URL: http://minio:9000
    S3_ACCESS_KEY: &s3-user minio
    S3_SECRET_KEY: &s3-password minio-secret
    exec_timeout: 55s
    read_timeout: 58s
    write_timeout: 58s

x-build: &build
  context: .
  dockerfile: template/lake-go/Dockerfile

x-check: &check
  interval: 3s
  timeout: 10s
  retries: 40

services:
  postgres:
    image: &postgres ${POSTGRES_IMAGE:-postgres:17.6}
    command: [postgres, -c, wal_level=logical]
    environment: {POSTGRES_DB: shop, POSTGRES_PASSWORD: postgres}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/compose/orders.sql:/docker-entrypoint-initdb.d/orders.sql:ro
    # Over TCP, because the server that runs orders.sql listens only on a socket.
    healthcheck: {<<: *check, test: [CMD, pg_isready, --host=127.0.0.1]}

  traffic:
    image: *postgres
    entrypoint: [pgbench, --no-vacuum, --rate=5, --time=86400, --file=/traffic.sql]
    environment: {PGHOST: postgres, PGUSER: postgres, PGPASSWORD: postgres, PGDATABASE: shop}
    init: true
    stop_signal: SIGTERM
    restart: unless-stopped
    volumes: [./deploy/compose/traffic.sql:/traffic.sql:ro]
    depends_on:
      postgres: {condition: service_healthy}

  kafka:
    image: ${KAFKA_IMAGE:-apache/kafka:4.3.1}
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_NUM_PARTITIONS: 3
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck: {<<: *check, test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/19092"]}

  debezium:
    image: &debezium ${DEBEZIUM_IMAGE:-quay.io/debezium/connect:3.6.3.Final}
    environment:
      BOOTSTRAP_SERVERS: kafka:19092
      GROUP_ID: debezium
      CONFIG_STORAGE_TOPIC: debezium-configs
      OFFSET_STORAGE_TOPIC: debezium-offsets
      STATUS_STORAGE_TOPIC: debezium-statuses
      OFFSET_FLUSH_INTERVAL_MS: 5000
    healthcheck: {<<: *check, test: [CMD-SHELL, "curl --fail --silent http://$$HOSTNAME:8083/connectors"]}
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}

  register:
    image: *debezium
    entrypoint: [curl, --fail-with-body, --silent, --show-error, --retry, "20", --retry-all-errors, --request, PUT,
      --header, "Content-Type: application/json", --data, "@/debezium.json", "http://debezium:8083/connectors/shop/config"]
    volumes: [./deploy/compose/debezium.json:/debezium.json:ro]
    depends_on:
      debezium: {condition: service_healthy}

  # Silo is a maintained fork of MinIO, whose own images were withdrawn.
  minio:
    image: &minio ${MINIO_IMAGE:-pgsty/silo:RELEASE.2026-09-16T00-00-00Z}
    command: [server, /data, --console-address, ":9001"]
    environment: {MINIO_ROOT_USER: *s3-user, MINIO_ROOT_PASSWORD: *s3-password}
    ports: ["127.0.0.1:${MINIO_PORT:-9000}:9000", "127.0.0.1:${MINIO_CONSOLE_PORT:-9001}:9001"]
    volumes: [minio:/data]
    healthcheck: {<<: *check, test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9000/minio/health/cluster"]}

  bucket:
    image: *minio
    entrypoint: [mc, mb, --ignore-existing, store/lake]
    environment: {MC_HOST_store: "http://minio:minio-secret@minio:9000"}
    depends_on:
      minio: {condition: service_healthy}

  # The images of the functions bring their own health check.
  cdc-ingestor:
    <<: *function
    build: {<<: *build, args: {SOURCE: ., FUNCTION: cdc-ingestor}}
  cdc-query:
    <<: *function
    build: {<<: *build, args: {SOURCE: ., FUNCTION: cdc-query}}
  compactor:
    <<: *function
    build: {<<: *build, args: {SOURCE: ., FUNCTION: compactor}}
  cleaner:
    <<: *function
    build: {<<: *build, args: {SOURCE: ., FUNCTION: cleaner}}
  cdc-sql:
    <<: *function
    build: {<<: *build, args: {SOURCE: ., FUNCTION: cdc-sql, CGO_ENABLED: "1", TAGS: sql}}
  cdc-sync:
    <<: *function
    build: {<<: *build, args: {SOURCE: ., FUNCTION: cdc-sync}}
    environment: {<<: *environment, LAKE_SOURCE_URL: "postgres://postgres:postgres@postgres/shop"}

  # OpenFaaS does not run under Compose. These two stand in for its gateway's paths and its cron connector.
  gateway:
    image: ${NGINX_IMAGE:-nginx:1.28.0-alpine}
    ports: ["127.0.0.1:${GATEWAY_PORT:-8080}:8080"]
    volumes: [./deploy/compose/gateway.conf:/etc/nginx/conf.d/default.conf:ro]
    healthcheck: {<<: *check, test: [CMD, wget, -qO-, "http://127.0.0.1:8080/function/cdc-ingestor/readyz"]}
    depends_on:
      cdc-ingestor: {condition: service_healthy}
      cdc-query: {condition: service_healthy}

  schedules:
    image: ${ALPINE_IMAGE:-alpine:3.22.2}
    command: [sh, -c, "crontab /crontab && crond -f -d 8"]
    init: true
    volumes: [./deploy/compose/crontab:/crontab:ro]
    depends_on:
      gateway: {condition: service_healthy}

  connector:
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [connect, "--brokers=kafka:19092", "--topics=postgres.public.*", "--gateway=http://gateway:8080", "--listen=:8081"]
    environment: {LAKE_WRITE_TOKEN: *write-token}
    read_only: true
    mem_limit: 512m
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck: {<<: *check, test: [CMD, wget, -qO-, "http://127.0.0.1:8081/healthz"]}
    depends_on:
      gateway: {condition: service_healthy}
      register: {condition: service_completed_successfully}

volumes:
  postgres:
  kafka:
  minio:

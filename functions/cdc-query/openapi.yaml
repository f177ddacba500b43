openapi: 3.0.3
info:
  title: cdclake
  version: "1"
  description: >-
    Debezium change events in, Apache Hudi tables and their change feed out.
    An unknown or repeated parameter is a 400.
  license: {name: Apache-2.0}
servers:
  - {url: /, description: An OpenFaaS gateway or cdclake serve}
security:
  - token: []
paths:
  /function/cdc-ingestor:
    post:
      operationId: ingest
      summary: Commit change events, or spool one Kafka record
      description: Needs a write token. The body may be gzip or zstd encoded. Tables commit independently.
      parameters:
        - {name: table, in: query, schema: {type: string}, description: Overrides the routing by topic or source.}
        - name: op
          in: query
          schema:
            type: string
            default: upsert
            enum: [upsert, insert, bulk_insert, delete, insert_overwrite, insert_overwrite_table, delete_partition]
        - {name: input, in: query, schema: {type: string, enum: [rows]}, description: The body holds plain JSON rows.}
        - name: publish
          in: query
          schema: {type: string, default: now, enum: [now, later]}
          description: With later, Hudi's readers see the commits within the table's publish.every. Not for a single record.
        - $ref: "#/components/parameters/partition"
        - {name: Idempotency-Key, in: header, schema: {type: string}, description: Makes a repeat of the request a replay.}
        - {name: X-Topic, in: header, schema: {type: string}, description: "With the next two, the body is one Kafka record's value."}
        - {name: X-Kafka-Partition, in: header, schema: {type: integer}}
        - {name: X-Kafka-Offset, in: header, schema: {type: integer, format: int64}}
      requestBody:
        content:
          application/json: {schema: {description: "Debezium values or rows: one, an array, or one per line."}}
          application/vnd.kafka.json.v2+json: {schema: {type: array, items: {$ref: "#/components/schemas/KafkaRecord"}}}
          application/vnd.kafka.binary.v2+json: {schema: {type: array, items: {$ref: "#/components/schemas/KafkaRecord"}}}
      responses:
        "200":
          description: The commits are durable and visible to cdclake's readers. Unless publish is later, Hudi's readers see them too.
          headers:
            X-Cdclake-Immediate:
              schema: {type: string, enum: ["true"]}
              description: Present if one of the request's tables has a publish.every of 0s, so that a sender should not delay its batches.
          content: {application/json: {schema: {$ref: "#/components/schemas/Ingested"}}}
        "202":
          description: The single record is durable. cdclake's readers see it about a second later, and Hudi's within publish.every after that.
          content:
            application/json:
              schema: {type: object, properties: {received: {type: integer}, spooled: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query:
    get:
      operationId: changes
      summary: The row changes in (from, to]
      parameters:
        - $ref: "#/components/parameters/table"
        - {name: from, in: query, schema: {$ref: "#/components/schemas/Bound"}, description: "Default earliest. snapshot gives the rows as inserts."}
        - {name: to, in: query, schema: {$ref: "#/components/schemas/Bound"}, description: Default latest.}
        - {name: last, in: query, schema: {type: integer, minimum: 1, maximum: 100000}, description: "In place of from, start this many changes before to."}
        - {name: net, in: query, schema: {type: boolean}, description: One net change per key.}
        - $ref: "#/components/parameters/key"
        - {name: format, in: query, schema: {type: string, default: native, enum: [native, debezium, delta, csv, parquet, arrow]}}
        - $ref: "#/components/parameters/raw"
        - {name: schemas, in: query, schema: {type: boolean}, description: Adds schemas to the debezium format.}
        - {name: wait, in: query, schema: {type: string, example: 30s}, description: Hold an empty answer this long for new changes.}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - {name: Last-Event-ID, in: header, schema: {type: string}, description: A cursor. It overrides the parameter.}
      responses:
        "200":
          description: A page, or an export with the columns of the delta format. As server-sent events, the answer follows the table.
          headers: &export
            X-Cdclake-Bytes: {schema: {type: integer, format: int64}, description: "An export's length. One that is shorter was cut."}
            X-Cdclake-Instant: {schema: {type: string}, description: "The commit of an export's rows, or the end of its range of changes."}
            X-Cdclake-Cursor: {schema: {type: string}, description: Goes on after an export.}
            X-Cdclake-More: {schema: {type: boolean}, description: Whether limit ended an export early.}
          content:
            application/json:
              schema:
                type: object
                required: [table, from, changes, more]
                properties:
                  table: {type: string}
                  from: {$ref: "#/components/schemas/Instant"}
                  changes:
                    type: array
                    items:
                      anyOf:
                        - $ref: "#/components/schemas/Change"
                        - $ref: "#/components/schemas/Envelope"
                        - $ref: "#/components/schemas/EnvelopeWithSchema"
                        - $ref: "#/components/schemas/DeltaRow"
                  cursor: {type: string}
                  more: {type: boolean, description: "While true, the range is incomplete and to is absent."}
                  to: {$ref: "#/components/schemas/Instant"}
                  error: {$ref: "#/components/schemas/Error"}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Lines"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/Events"}}
            text/csv: {schema: {type: string}}
            application/vnd.apache.parquet: {schema: {type: string, format: binary}}
            application/vnd.apache.arrow.stream: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/rows:
    get:
      operationId: rows
      summary: A table's rows as of one commit
      parameters:
        - $ref: "#/components/parameters/table"
        - {name: as_of, in: query, schema: {$ref: "#/components/schemas/Bound"}, description: Default latest.}
        - {name: view, in: query, schema: {type: string, default: snapshot, enum: [snapshot, read_optimized]}}
        - $ref: "#/components/parameters/key"
        - {name: columns, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - $ref: "#/components/parameters/partition"
        - {name: format, in: query, schema: {type: string, default: json, enum: [json, csv, parquet, arrow]}}
        - $ref: "#/components/parameters/raw"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page, or an export.
          headers: *export
          content:
            application/json:
              schema:
                type: object
                required: [table, instant, rows, more]
                properties:
                  table: {type: string}
                  instant: {$ref: "#/components/schemas/Instant"}
                  rows: {type: array, items: {$ref: "#/components/schemas/Row"}}
                  cursor: {type: string}
                  more: {type: boolean}
                  error: {$ref: "#/components/schemas/Error"}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Lines"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/Events"}}
            text/csv: {schema: {type: string}}
            application/vnd.apache.parquet: {schema: {type: string, format: binary}}
            application/vnd.apache.arrow.stream: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/timeline:
    get:
      operationId: timeline
      summary: A table's commits and table services
      parameters:
        - $ref: "#/components/parameters/table"
        - {name: from, in: query, schema: {$ref: "#/components/schemas/Bound"}, description: Only those after this.}
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [table, instants, more]
                properties:
                  table: {type: string}
                  instants: {type: array, items: {$ref: "#/components/schemas/TimelineEntry"}}
                  cursor: {type: string}
                  more: {type: boolean}
                  error: {$ref: "#/components/schemas/Error"}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Lines"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/Events"}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/dead-letters:
    get:
      operationId: deadLetters
      summary: The records that were set aside
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/order"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [table, dead_letters, more]
                properties:
                  table: {type: string}
                  dead_letters: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
                  cursor: {type: string}
                  more: {type: boolean}
                  error: {$ref: "#/components/schemas/Error"}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Lines"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/Events"}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/files:
    get:
      operationId: files
      summary: A table's file groups, with the stored size of each current file
      parameters:
        - $ref: "#/components/parameters/table"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [table, file_groups, more]
                properties:
                  table: {type: string}
                  file_groups: {type: array, items: {$ref: "#/components/schemas/GroupFiles"}}
                  cursor: {type: string}
                  more: {type: boolean}
                  error: {$ref: "#/components/schemas/Error"}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Lines"}}
            text/event-stream: {schema: {$ref: "#/components/schemas/Events"}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/location:
    get:
      operationId: location
      summary: Where other engines find a table
      parameters:
        - {name: table, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The endpoint and the region are there if the lake's settings name them.
          content:
            application/json:
              schema:
                type: object
                required: [table, location]
                properties:
                  table: {type: string}
                  location: {type: string, example: "s3://lake/cdc/orders"}
                  endpoint: {type: string}
                  region: {type: string}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/lineage:
    get:
      operationId: lineage
      summary: What feeds each table, view and stream
      responses:
        "200":
          description: Sorted by id.
          content:
            application/json:
              schema:
                type: object
                required: [nodes]
                properties: {nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/tables:
    get:
      operationId: tables
      summary: The lake's tables
      responses:
        "200":
          description: Sorted by name.
          content:
            application/json:
              schema:
                type: object
                required: [tables]
                properties: {tables: {type: array, items: {$ref: "#/components/schemas/Table"}}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/iceberg/v1/config:
    get:
      operationId: icebergConfig
      summary: The start of a read-only Iceberg REST catalog
      externalDocs: {url: "https://iceberg.apache.org/rest-catalog-spec/"}
      responses:
        "200":
          description: Its endpoints are the catalog's other routes, which Iceberg's specification describes.
          content:
            application/json:
              schema:
                type: object
                properties: {defaults: {type: object}, overrides: {type: object}, endpoints: {type: array, items: {type: string}}}

  /function/cdc-query/schema:
    get:
      operationId: schema
      summary: A table's columns and their history
      parameters:
        - {name: table, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The history is oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Schema"}}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/status:
    get:
      operationId: status
      summary: The health of the lake
      parameters:
        - {name: table, in: query, schema: {type: string}, description: Only this table.}
      responses:
        "200":
          description: Also when there are warnings.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}

  /function/cdc-query/ui/:
    get:
      operationId: page
      summary: The web page
      security: []
      responses:
        "200": {description: The page., content: {text/html: {}}}

  /function/cdc-query/openapi.json:
    get:
      operationId: openapi
      summary: This document
      security: []
      responses:
        "200": {description: The document., content: {application/json: {schema: {type: object}}}}

  /function/compactor:
    post:
      operationId: compact
      summary: Publish, compact, cluster and pack each table by its policy
      description: &service A call with no parameters needs no token, and its answer then names nothing. Any other needs a write token.
      security: &open [{}, {token: []}]
      parameters: &run
        - {name: table, in: query, schema: {type: string}, description: Only this table.}
        - {name: dry_run, in: query, schema: {type: boolean}, description: Only plan.}
        - {name: force, in: query, schema: {type: boolean}, description: "Ignore the thresholds, though never a retention. The compactor also publishes every commit."}
      responses: &report
        "200":
          description: What was done, and why.
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
        default: {$ref: "#/components/responses/Error"}

  /function/cleaner:
    post:
      operationId: clean
      summary: Remove what is past each table's retention
      description: *service
      security: *open
      parameters: *run
      responses: *report

  /function/cdc-sql:
    post:
      operationId: sql
      summary: Run SQL statements or, with an empty body, every stream
      description: An empty call needs no token, and its answer then names nothing. A read token cannot write or define.
      security: *open
      parameters:
        - {name: format, in: query, schema: {type: string, default: json, enum: [json, csv, parquet, arrow]}}
        - $ref: "#/components/parameters/raw"
        - {name: limit, in: query, schema: {type: integer, minimum: 1}, description: The most rows of an answer in JSON.}
        - {name: read_only, in: query, schema: {type: boolean}, description: "Run nothing, and fail with the code read_only, if any statement would change the lake."}
      requestBody:
        content: {text/plain: {schema: {type: string, example: SELECT count(*) FROM orders}}}
      responses:
        "200":
          description: The result of the last statement.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Result"}}
            text/csv: {schema: {type: string}}
            application/vnd.apache.parquet: {schema: {type: string, format: binary}}
            application/vnd.apache.arrow.stream: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Error"}

  /healthz:
    get:
      operationId: health
      summary: Whether the process is up. Each function has it below its own path too
      security: []
      responses: &ok
        "200":
          description: It is.
          content: {application/json: {schema: {type: object, properties: {status: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}

  /readyz:
    get:
      operationId: ready
      summary: Whether the process has reached the store. Each function has it below its own path too
      security: []
      responses: *ok

  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics. Each function has them below its own path too
      responses:
        "200": {description: The text format., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "One of LAKE_READ_TOKEN or LAKE_WRITE_TOKEN, or a named one of LAKE_ACCESS."}

  parameters:
    table: {name: table, in: query, schema: {type: string}, description: Required unless there is a cursor.}
    key: {name: key, in: query, schema: {type: string}, description: "One row's key: its value, or a JSON object of the key's columns."}
    partition:
      {name: partition, in: query, schema: {type: array, items: {type: string}}, description: "column=value, with slashes between levels."}
    raw: {name: raw, in: query, schema: {type: boolean}, description: "With format csv, write values exactly, with no guard against formulas."}
    order: {name: order, in: query, schema: {type: string, default: oldest, enum: [oldest, newest]}, description: Which come first.}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1}, description: "Without it, a page ends only at the time budget."}
    cursor: {name: cursor, in: query, schema: {type: string}, description: Go on from an earlier answer. It carries that answer's query.}

  responses:
    Error:
      description: >-
        400 bad input, 401 no valid token, 403 beyond a named token's rights,
        404 unknown table, 409 conflicting settings or schema, or a table of a newer release,
        410 range cleaned, 413 over a limit, 429 and 503 try again.
      headers:
        Retry-After: {schema: {type: integer}, description: "Seconds, with 429 and 503."}
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Instant: {type: string, pattern: "^[0-9]{17}$", description: yyyyMMddHHmmssSSS in UTC., example: "20261225101500123"}
    Bound: {type: string, description: "An instant, an RFC 3339 time, a date, an age such as 2h, earliest, latest, cut, cut:NUMBER or savepoint:NAME."}
    Count: {type: integer, format: int64}
    Names: {type: array, items: {type: string}}
    Row: {type: object, nullable: true, additionalProperties: true, description: Columns by name.}
    Lines: {type: string, description: 'An item per line, then {"end":{"cursor":…,"more":…}} or {"error":…}.'}
    Events: {type: string, description: "An event per item with a cursor as its id, then an event named end or error."}

    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string}
        message: {type: string, description: The cause and the remedy.}
        earliest: {$ref: "#/components/schemas/Instant"}
        line: {type: integer, description: "With column, the place of a mistake in a SQL script. Both count characters from 1."}
        column: {type: integer}

    KafkaRecord:
      type: object
      required: [topic, partition, offset]
      properties:
        topic: {type: string}
        partition: {type: integer}
        offset: {$ref: "#/components/schemas/Count"}
        key: {nullable: true, description: "JSON, or base64 in the binary form."}
        value: {nullable: true, description: Like key. Null is a tombstone.}
        headers: {type: object, additionalProperties: {type: string}}

    Ingested:
      type: object
      required: [received, dead_lettered, skipped, commits]
      properties:
        received: {type: integer}
        dead_lettered: {type: integer}
        waiting: {type: integer, description: Events held for the other half of a change of key.}
        skipped: {type: object, additionalProperties: {type: integer}, description: "Records that changed nothing, by reason."}
        commits:
          type: array
          items:
            type: object
            properties:
              table: {type: string}
              instant: {$ref: "#/components/schemas/Instant"}
              <<: &counts
                inserted: {$ref: "#/components/schemas/Count"}
                updated: {$ref: "#/components/schemas/Count"}
                deleted: {$ref: "#/components/schemas/Count"}

    Change:
      type: object
      required: [op, instant, version, seq, ts_ms, key, before, after, source]
      properties:
        op: {type: string, enum: [i, u, d]}
        instant: {$ref: "#/components/schemas/Instant"}
        version: {$ref: "#/components/schemas/Count"}
        seq: {$ref: "#/components/schemas/Count"}
        ts_ms: {$ref: "#/components/schemas/Count"}
        key: {$ref: "#/components/schemas/Row"}
        before: {$ref: "#/components/schemas/Row"}
        after: {$ref: "#/components/schemas/Row"}
        source: {type: object, nullable: true, additionalProperties: true, description: Where the source's log had it.}

    Envelope:
      type: object
      required: [before, after, source, op, ts_ms]
      properties:
        before: {$ref: "#/components/schemas/Row"}
        after: {$ref: "#/components/schemas/Row"}
        op: {type: string, enum: [c, r, u, d]}
        ts_ms: {$ref: "#/components/schemas/Count"}
        source:
          type: object
          properties:
            connector: {type: string, enum: [cdclake]}
            name: {type: string}
            db: {type: string}
            table: {type: string}
            key: {$ref: "#/components/schemas/Names"}
            ts_ms: {$ref: "#/components/schemas/Count"}
            instant: {$ref: "#/components/schemas/Instant"}
            version: {$ref: "#/components/schemas/Count"}
            seq: {$ref: "#/components/schemas/Count"}
            snapshot: {type: string, enum: ["true", "false"]}

    EnvelopeWithSchema:
      type: object
      required: [schema, payload]
      properties:
        schema: {type: object, additionalProperties: true, description: A Kafka Connect schema.}
        payload: {$ref: "#/components/schemas/Envelope"}

    DeltaRow:
      type: object
      additionalProperties: true
      required: [_change_type, _commit_version, _commit_timestamp, _change_seq]
      properties:
        _change_type: {type: string, enum: [insert, update_preimage, update_postimage, delete]}
        _commit_version: {$ref: "#/components/schemas/Count"}
        _commit_timestamp: {type: string, format: date-time}
        _change_seq: {$ref: "#/components/schemas/Count"}

    TimelineEntry:
      type: object
      required: [instant, action, state, version]
      properties:
        instant: {$ref: "#/components/schemas/Instant"}
        action: {type: string, enum: [deltacommit, replacecommit, compaction, commit, clean]}
        state: {type: string, enum: [requested, committed, completed], description: A commit is committed until it is published.}
        published: {$ref: "#/components/schemas/Instant"}
        completed: {$ref: "#/components/schemas/Instant"}
        version: {$ref: "#/components/schemas/Count"}
        operation: {type: string}
        <<: *counts
        files: {type: integer}
        archived: {type: boolean, description: It has left Hudi's active timeline and is still in the feed.}

    DeadLetter:
      type: object
      required: [id, instant, place, reason, raw]
      properties:
        id: {type: string}
        instant: {$ref: "#/components/schemas/Instant"}
        place:
          type: object
          properties: {record: {type: integer}, topic: {type: string}, partition: {type: integer}, offset: {type: integer, format: int64}}
        reason: {type: string}
        raw: {type: string, format: byte, nullable: true}
        format: {type: string}
        key: {type: string, description: "The record key, if the table could tell it."}

    GroupFiles:
      type: object
      required: [partition, file_id, rows, files]
      properties:
        partition: {type: string}
        file_id: {type: string}
        rows: {$ref: "#/components/schemas/Count"}
        files:
          type: array
          description: The base file and then the logs. A group that has not been published has none.
          items:
            type: object
            required: [path, log, instant, bytes]
            properties:
              path: {type: string, description: Below the table's folder.}
              log: {type: boolean}
              instant: {$ref: "#/components/schemas/Instant"}
              bytes: {type: integer, format: int64, nullable: true, description: Null if the store does not have the file.}
              missing: {type: boolean, description: "It is lost, and not just unwritten."}

    Node:
      type: object
      required: [id, kind, name, inputs]
      properties:
        id: {type: string}
        kind: {type: string, enum: [database, topic, table, view, materialized_view, stream]}
        name: {type: string}
        inputs: {type: array, items: {type: string}, description: The ids of the nodes that feed it.}
        sql: {type: string}

    Table:
      type: object
      required: [name, key, partition, rows, instant]
      properties:
        name: {type: string}
        key: {$ref: "#/components/schemas/Names"}
        partition: {$ref: "#/components/schemas/Names"}
        source: {type: string}
        rows: {type: integer, format: int64, nullable: true}
        instant: {type: string, nullable: true, description: The newest commit.}
        error: {type: string, description: Why the rest could not be read. The rows and the instant are then null.}

    Columns:
      type: array
      items:
        type: object
        required: [name, type]
        properties:
          name: {type: string}
          field: {type: string, description: The name in Hudi's files.}
          type: {type: string, example: "decimal(12,2)"}
          semantic: {type: string}
          required: {type: boolean}
          derived: {type: boolean}
          dropped: {type: boolean}
          was: {type: string, description: "Its name, until the source gave that to a column of another type."}
          until: {type: integer, description: "The database's time of that, in milliseconds since 1970."}
          replaces: {type: array, items: {type: string}, description: "The columns that went as it came. It may be one of them, renamed."}

    Audit:
      type: object
      description: An operation that destroyed or replaced something. It holds no value of any row.
      required: [instant, operation]
      properties:
        instant: {$ref: "#/components/schemas/Instant"}
        operation: {type: string, example: truncate}
        who: {type: string, example: token support}
        detail: {type: string}

    Schema:
      type: object
      required: [table, key, partition, columns, history]
      properties:
        savepoints:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              instant: {$ref: "#/components/schemas/Instant"}
        audit: {type: array, items: {$ref: "#/components/schemas/Audit"}}
        table: {type: string}
        key: {$ref: "#/components/schemas/Names"}
        partition: {$ref: "#/components/schemas/Names"}
        columns: {$ref: "#/components/schemas/Columns"}
        history:
          type: array
          items:
            type: object
            properties:
              version: {$ref: "#/components/schemas/Count"}
              instant: {$ref: "#/components/schemas/Instant"}
              columns: {$ref: "#/components/schemas/Columns"}
              changes:
                type: array
                items:
                  type: object
                  properties:
                    change: {type: string, enum: [added, retyped, dropped, restored, superseded, nullable]}
                    column: {type: string}
                    type: {type: string}
                    was: {type: string}

    Warnings:
      type: array
      nullable: true
      items:
        type: object
        required: [code, message]
        properties:
          code: {type: string}
          subject: {type: string}
          message: {type: string, description: What to do.}
          advice: {type: boolean, description: It does not count against health.}
          instant: {$ref: "#/components/schemas/Instant"}

    Status:
      type: object
      required: [healthy, tables, spool, lags, sources, warnings]
      properties:
        healthy: {type: boolean}
        tables: {type: array, items: {$ref: "#/components/schemas/TableStatus"}}
        spool: {type: object, properties: {depth: {type: integer}, oldest_seconds: {type: number}}}
        warnings: {$ref: "#/components/schemas/Warnings"}
        lags:
          type: array
          items:
            type: object
            properties:
              kind: {type: string, enum: [kafka, spool, stream, view]}
              name: {type: string}
              table: {type: string}
              records: {$ref: "#/components/schemas/Count"}
              seconds: {type: number}
              error: {type: string}
              reported: {type: string, format: date-time}
        sources:
          type: array
          description: The databases that a sync reads, as it last saw them.
          items:
            type: object
            properties:
              name: {type: string}
              cut: {type: integer, description: "The newest cut's number, for the bound `cut:NUMBER`."}
              position: {type: string}
              tables: {type: array, items: {type: string}}
              seen: {type: string, format: date-time}
              once: {type: boolean}
              removed: {type: boolean}
              lag_seconds: {type: number}
              wal_held_bytes: {type: integer}
              error: {type: string}
              copies: {type: array, items: {type: object, properties: {table: {type: string}, rows: {type: integer}, estimate: {type: integer}}}}
              notes:
                type: array
                items: {type: object, properties: {table: {type: string}, code: {type: string}, message: {type: string}, advice: {type: boolean}}}

    TableStatus:
      type: object
      description: A table that could not be read has only the required members. Sizes count rows before compression.
      required: [table, healthy, warnings]
      properties:
        table: {type: string}
        healthy: {type: boolean}
        warnings: {$ref: "#/components/schemas/Warnings"}
        notices: {$ref: "#/components/schemas/Warnings"}
        version: {$ref: "#/components/schemas/Count"}
        instant: {$ref: "#/components/schemas/Instant"}
        source_time: {type: string, format: date-time}
        source_commit: {$ref: "#/components/schemas/Instant"}
        freshness_seconds: {type: number, nullable: true}
        changes_per_second: {type: number}
        rows: {$ref: "#/components/schemas/Count"}
        totals:
          type: object
          properties:
            <<: *counts
            replays: {$ref: "#/components/schemas/Count"}
            truncated: {$ref: "#/components/schemas/Count"}
        format: {type: integer, description: The version of the stored format.}
        publishing:
          type: array
          nullable: true
          items:
            type: object
            required: [format, behind, behind_seconds]
            properties:
              format: {type: string, enum: [hudi, iceberg, delta]}
              instant: {$ref: "#/components/schemas/Instant"}
              behind: {type: integer, description: The commits that the format's readers do not see yet.}
              oldest: {$ref: "#/components/schemas/Instant"}
              failing: {type: boolean, description: "A publication has been unfinished for four leases, or writes are refused."}
              behind_seconds: {type: number, description: The age of the oldest of them.}
              moved_from: {type: string, description: "The folder that Iceberg's metadata names, if the table is now found in another."}
        publish_every_seconds: {type: number, description: The table's publish.every.}
        unpublished: {type: integer, description: Publications that were begun and are not finished.}
        active_instants: {type: integer}
        index_runs: {type: integer}
        dead_letters: {type: integer}
        waiting: {type: integer}
        compaction_debt: {type: integer}
        expired_bytes: {$ref: "#/components/schemas/Count"}
        last_compaction: {$ref: "#/components/schemas/Instant"}
        last_clean: {$ref: "#/components/schemas/Instant"}
        last_audit: {$ref: "#/components/schemas/Audit"}
        pending_compaction: {$ref: "#/components/schemas/Instant"}
        files: {type: integer}
        file_groups:
          type: array
          nullable: true
          items:
            type: object
            properties:
              partition: {type: string}
              file_id: {type: string}
              rows: {$ref: "#/components/schemas/Count"}
              base_bytes: {$ref: "#/components/schemas/Count"}
              logs: {type: integer}
              log_bytes: {$ref: "#/components/schemas/Count"}
              oldest_log: {$ref: "#/components/schemas/Instant"}
              clustered: {$ref: "#/components/schemas/Instant"}
              bytes: {$ref: "#/components/schemas/Count"}

    Steps:
      type: array
      items:
        type: object
        required: [task, reason]
        properties:
          task: {type: string}
          subject: {type: string}
          reason: {type: string, description: "The figures that decided it, beside their thresholds."}
          instant: {$ref: "#/components/schemas/Instant"}
          files: {type: integer}
          bytes: {$ref: "#/components/schemas/Count"}

    Report:
      type: object
      required: [steps, failed, more]
      properties:
        dry_run: {type: boolean}
        steps: {type: integer}
        drained: {type: integer, description: Records taken from the spool.}
        failed: {type: integer}
        more: {type: boolean, description: "Time ran out, and the next call carries on."}
        spool_error: {type: string}
        tables:
          type: array
          items:
            type: object
            properties:
              table: {type: string}
              steps: {$ref: "#/components/schemas/Steps"}
              idle: {$ref: "#/components/schemas/Steps"}
              more: {type: boolean}
              error: {type: string}

    Result:
      type: object
      required: [columns, rows]
      properties:
        columns: {type: array, items: {type: object, properties: {name: {type: string}, type: {type: string}}}}
        rows: {type: array, items: {$ref: "#/components/schemas/Row"}}
        more: {type: boolean, description: Present if limit left rows out.}
        error: {type: object, description: "Only if the statement failed after rows had been sent, which are then not all."}

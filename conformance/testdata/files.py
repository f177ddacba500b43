"""Writes Parquet files and reads exports, with whichever of pyarrow, DuckDB and Spark this interpreter has."""
import datetime as dt
import decimal
import json
import uuid
from urllib.request import urlopen

import worker


def plain(value):
    """A value as JSON can hold it, spelled as cdclake does."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None).isoformat(timespec="microseconds") + ("Z" if value.tzinfo else "")
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1)
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, (dt.date, decimal.Decimal)) else value


class Files:
    def write_pyarrow(self, path, options):
        import pyarrow as pa
        import pyarrow.parquet as pq

        moment = dt.datetime(1969, 12, 31, 23, 59, 58, 123000)
        columns = {
            "tiny": (-128, pa.int8()),
            "u32": (2**32 - 1, pa.uint32()),
            "u64": (2**64 - 1, pa.uint64()),
            "half": (-1.5, pa.float16()),
            "d9": (decimal.Decimal("-1.25"), pa.decimal128(9, 2)),
            "d38": (decimal.Decimal("-" + "9" * 28 + ".0000000001"), pa.decimal128(38, 10)),
            "d50": (decimal.Decimal("1" * 45 + ".5"), pa.decimal256(50, 1)),
            "day": (dt.date(1, 1, 1), pa.date32()),
            "t_ms": (dt.time(1, 2, 3, 4000), pa.time32("ms")),
            "t_ns": (dt.time(1, 2, 3, 4), pa.time64("ns")),
            "ms": (moment, pa.timestamp("ms")),
            "ns": (moment, pa.timestamp("ns", "UTC")),
            "uuid": (uuid.UUID(int=255).bytes, pa.uuid()),
            "bytes": (b"", pa.binary()),
            "category": ("é", pa.dictionary(pa.int8(), pa.string())),
            "none": (None, pa.null()),
            "list": (["a", None], pa.large_list(pa.string())),
            "grid": ([[1], None, [], [None, 2]], pa.list_(pa.list_(pa.int64()))),
            "map": ([("k", {"a": None}), ("n", None)], pa.map_(pa.string(), pa.struct([("a", pa.bool_())]))),
        }
        arrays = {name: pa.array([value, None] * 1000, kind) for name, (value, kind) in columns.items()}
        pq.write_table(pa.table({"id": range(2000), **arrays}), path, row_group_size=701, data_page_size=100, write_batch_size=50, **options)

    def write_duckdb(self, path, options):
        import duckdb

        duckdb.sql(f"""COPY (SELECT range AS id, one.* FROM range(2000) LEFT JOIN (SELECT
            -1.5::DECIMAL(4,1) AS d4, -1.5::DECIMAL(18,3) AS d18, -1.5::DECIMAL(38,1) AS d38, DATE '-infinity' AS day,
            TIME '23:59:59.5' AS clock, TIMESTAMP_S '2026-01-02 03:04:05' AS s, TIMESTAMP_MS '2026-01-02 03:04:05.678' AS ms,
            TIMESTAMP_NS '2026-01-02 03:04:05.678901' AS ns, TIMESTAMPTZ '2026-01-02 03:04:05+01' AS tz, TIMESTAMP '-infinity' AS never,
            UUID 'f0000000-0000-0000-0000-0000000000ff' AS uuid, '{{"a": 1}}'::JSON AS json, 'b'::ENUM('a', 'b') AS enum,
            INTERVAL '14 months 3 days 3661.5 seconds' AS span, 'NaN'::FLOAT AS nan, [1.5, NULL]::DECIMAL(3,1)[] AS list,
            {{'a': [DATE '2026-01-02'], 'b': {{'c': 0.10}}}} AS struct, MAP {{1: 'x', 2: NULL}} AS map
        ) one ON range % 2 = 0) TO '{path}' (FORMAT parquet, PARQUET_VERSION {options["version"]})""")

    def write_spark(self, path, options):
        spark = worker.start_spark_with("", "local[1]", {**worker.SMALL_TABLES, **options})
        spark.sql("""SELECT id, one.* FROM range(2000) LEFT JOIN (SELECT
            cast(-1.5 AS DECIMAL(4,1)) AS d4, cast(-1.5 AS DECIMAL(30,2)) AS d30, DATE '2026-01-02' AS day,
            TIMESTAMP '9999-12-31 23:59:59.999999' AS late, TIMESTAMP '1901-02-03 04:05:06.7' AS early, TIMESTAMP_NTZ '2026-01-02 03:04:05' AS ntz,
            array(1, NULL) AS list, array(1, 2) AS full, array(named_struct('a', 1)) AS structs, map('k', array('v')) AS map
        ) one ON id % 2 = 0""").coalesce(1).write.parquet(path)

    def read_pyarrow(self, url, form):
        import pyarrow as pa
        import pyarrow.parquet as pq

        file = pa.BufferReader(fetch(url))
        table = pa.ipc.open_stream(file).read_all() if form == "arrow" else pq.read_table(file)
        table.validate(full=True)
        return describe(table.column_names, table.schema.types, table.to_pylist())

    def read_duckdb(self, url, form):
        import duckdb

        with open(f"export.{form}", "wb") as file:
            file.write(fetch(url))
        reader = "read_csv('export.csv', allow_quoted_nulls = false)" if form == "csv" else "'export.parquet'"
        rows = duckdb.sql(f"FROM {reader}")
        return describe(rows.columns, rows.types, [json.loads(row) for row, in duckdb.sql("SELECT to_json(rows) FROM rows").fetchall()])


def fetch(url):
    with urlopen(url) as answer:
        return answer.read()


def describe(names, types, rows):
    return {
        "columns": ", ".join(f"{name} {kind}" for name, kind in zip(names, types)),
        "rows": [json.dumps(plain(list(row.values())), ensure_ascii=False) for row in rows],
    }


worker.serve(Files())

"""Reads Hudi tables with others' code: read.py spark-RELEASE|hudi-rs. Reader.Read in Go states the answer's form."""
import base64
import decimal
import json
import math
import sys

import worker


def plain(value):
    """A value as JSON can hold it."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, (bytes, bytearray)):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def plain_row(row):
    return row and {name: plain(value) for name, value in row.items() if not name.startswith("_hoodie_")}


class Spark:
    def __init__(self, release):
        self.spark = worker.start_spark(release, "local[1]", {
            # Small tables are read soonest with the quick compiler alone.
            "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.sql.shuffle.partitions": "1",
        })

    def read(self, path, kind="snapshot", as_of=None, after="0", through=None):
        # A cdc query changes these for the whole session, which would hide failures in later queries.
        for key in ("enableVectorizedReader", "filterPushdown", "recordLevelFilter.enabled"):
            self.spark.conf.unset("spark.sql.parquet." + key)
        options = {"hoodie.datasource.query.type": kind, "as.of.instant": as_of}
        if kind in ("incremental", "cdc"):
            options = {
                "hoodie.datasource.query.type": "incremental",
                "hoodie.datasource.query.incremental.format": "cdc" if kind == "cdc" else "latest_state",
                "hoodie.datasource.read.begin.instanttime": after,
                "hoodie.datasource.read.end.instanttime": through,
            }
        given = {key: value for key, value in options.items() if value}
        frame = self.spark.read.format("hudi").options(**given).load(worker.spark_path(path))
        columns = [f"{self.stored(f'`{field.name}`', field.dataType)} AS `{field.name}`" for field in frame.schema]
        rows = [plain_row(row.asDict()) for row in frame.selectExpr(columns).collect()]
        if kind == "cdc":
            for row in rows:
                row.update({image: plain_row(json.loads(row[image] or "null")) for image in ("before", "after")})
        return rows

    def stored(self, column, kind):
        """SQL for a column with its times as numbers, since Python's own end at the year 9999."""
        if kind.typeName() == "array":
            return f"transform({column}, item -> {self.stored('item', kind.elementType)})"
        return {"date": "unix_date({})", "timestamp": "unix_micros({})"}.get(kind.typeName(), "{}").format(column)


class HudiRS:
    def read(self, path, kind="snapshot", as_of=None, after="0"):
        from hudi import HudiQueryType, HudiReadOptions, HudiTableBuilder

        options = HudiReadOptions()
        if as_of:
            options = options.with_as_of_timestamp(as_of)
        if kind == "incremental":
            options = options.with_query_type(HudiQueryType.Incremental).with_start_timestamp(after)
        if kind == "read_optimized":
            options = options.with_hudi_option("hoodie.read.use.read_optimized.mode", "true")
        rows = []
        for batch in HudiTableBuilder.from_base_uri(path).with_options(worker.s3_options()).build().read(options):
            columns = [column.cast(self.stored(column.type)).to_pylist() for column in batch.columns]
            rows += [plain_row(dict(zip(batch.schema.names, values))) for values in zip(*columns)]
        return rows

    def stored(self, kind):
        import pyarrow

        if pyarrow.types.is_list(kind):
            return pyarrow.list_(self.stored(kind.value_type))
        if pyarrow.types.is_date32(kind):
            return pyarrow.int32()
        return pyarrow.int64() if pyarrow.types.is_timestamp(kind) and kind.unit == "us" else kind


if __name__ == "__main__":
    engine = sys.argv[1]
    worker.serve(HudiRS() if engine == "hudi-rs" else Spark(engine.removeprefix("spark-")))

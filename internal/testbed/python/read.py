"""Reads Hudi tables with others' code: read.py spark-RELEASE|hudi-rs. Reader.Read in Go states the answer's form."""
import functools
import json
import sys

import values
import worker


def without_meta(row):
    return row and {name: value for name, value in row.items() if not name.startswith("_hoodie_")}


class Spark:
    def __init__(self, release):
        self.release = release

    @functools.cached_property
    def spark(self):
        return worker.start_spark(self.release, "local[1]", worker.SMALL_TABLES)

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
        rows = [without_meta(row) for row in values.spark_rows(frame)]
        if kind == "cdc":
            for row in rows:
                row.update({image: without_meta(values.plain_row(json.loads(row[image] or "null"))) for image in ("before", "after")})
        return rows

    def setting(self, name):
        return self.spark.conf.get(name)

    def snippet(self, code):
        return [without_meta(row) for row in values.spark_rows(worker.run_snippet(code, spark=self.spark))]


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
        return self.rows(HudiTableBuilder.from_base_uri(path).with_options(worker.s3_options()).build().read(options))

    def snippet(self, code):
        return self.rows(worker.run_snippet(code))

    def rows(self, batches):
        return [without_meta(row) for batch in batches for row in values.arrow_rows(batch)]


if __name__ == "__main__":
    engine = sys.argv[1]
    worker.serve(HudiRS() if engine == "hudi-rs" else Spark(engine.removeprefix("spark-")))

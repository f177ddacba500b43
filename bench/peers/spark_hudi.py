"""Spark with Hudi 1.2.0: a merge-on-read table with the bucket index, no metadata table and no inline services."""
import os

import worker
from orders import COLUMNS, TIMES, timed

IMAGE = "struct<" + ", ".join(f"{name}: {kind}" for name, kind in COLUMNS.items()) + ">"
STORED = {
    "order_total": "cast(image.order_total AS decimal(12,2))",
    "created_at": "timestamp_micros(image.created_at)",
    # A delete takes its own time, so that it beats the row's last update.
    "updated_at": "if(op = 'd', timestamp_millis(ts_ms), timestamp_micros(image.updated_at))",
    "order_date": "cast(to_date(timestamp_micros(image.created_at)) AS string)",
    "_hoodie_is_deleted": "op = 'd'",
}
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
OPTIONS = {
    "hoodie.table.name": "orders",
    "hoodie.datasource.write.table.type": "MERGE_ON_READ",
    "hoodie.datasource.write.recordkey.field": "order_id",
    "hoodie.datasource.write.partitionpath.field": "order_date",
    "hoodie.table.ordering.fields": "updated_at",
    "hoodie.table.cdc.enabled": "true",
    "hoodie.index.type": "BUCKET",
    "hoodie.bucket.index.num.buckets": "1",
    "hoodie.bucket.index.hash.field": "order_id",
    "hoodie.metadata.enable": "false",
    "hoodie.compact.inline": "false",
    "hoodie.clean.automatic": "false",
    "hoodie.archive.automatic": "false",
    "hoodie.embed.timeline.server": "false",
    "hoodie.write.markers.type": "DIRECT",
    "hoodie.parquet.compression.codec": "zstd",
    "hoodie.upsert.shuffle.parallelism": str(CORES),
}


class Hudi:
    def __init__(self):
        self.spark = worker.start_spark("1.2.0", f"local[{CORES}]", {
            "spark.driver.memory": "4g",
            "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:+UseParallelGC -Djol.skipHotspotSAAttach=true",
            "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
            "spark.sql.shuffle.partitions": str(CORES),
        })

    def write(self, path, events, operation):
        rows = self.spark.read.schema(f"op string, ts_ms long, before {IMAGE}, after {IMAGE}").json(events)
        columns = {**{name: f"image.{name}" for name in COLUMNS}, **STORED}
        rows = rows.selectExpr("op", "ts_ms", "coalesce(after, before) AS image")
        rows = rows.selectExpr([f"{value} AS {name}" for name, value in columns.items()])
        options = {**OPTIONS, "hoodie.datasource.write.operation": operation}
        rows.write.format("hudi").options(**options).mode("append").save(worker.spark_path(path))

    def read(self, path, **options):
        return self.spark.read.format("hudi").options(**options).load(worker.spark_path(path))

    @timed
    def load(self, path, events):
        self.write(path, events, "insert")  # The bucket index refuses a second bulk_insert into a partition.

    @timed
    def commit(self, path, events):
        self.write(path, events, "upsert")

    def position(self, path):
        return self.read(path).selectExpr("max(_hoodie_commit_time)").first()[0]

    @timed
    def changes(self, path, after):
        feed = self.read(path, **{
            "hoodie.datasource.query.type": "incremental",
            "hoodie.datasource.query.incremental.format": "cdc",
            "hoodie.datasource.read.begin.instanttime": after,
        })
        return feed.selectExpr("count(coalesce(after, before))").first()[0]

    @timed
    def compact(self, path):
        options = ",".join(f"{key}={value}" for key, value in {**OPTIONS, "hoodie.compact.inline.max.delta.commits": 1}.items())
        done = self.spark.sql(
            f"CALL run_compaction(op => 'scheduleAndExecute', path => '{worker.spark_path(path)}', options => '{options}')"
        ).collect()
        if not done:
            raise RuntimeError("nothing was compacted")

    def digest(self, path):
        line = ", ".join(f"unix_micros({name})" if name in TIMES else name for name in COLUMNS)
        return self.read(path).selectExpr("count(*) AS rows", f"sum(crc32(concat_ws('|', {line}))) AS sum").first().asDict()


worker.serve(Hudi())

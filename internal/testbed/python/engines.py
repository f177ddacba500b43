"""Reads Iceberg and Delta tables with others' code: engines.py ENGINE [JARS]. views.go states the calls."""
import functools
import importlib.resources
import os
import sys
import tempfile

import values
import worker

S3 = worker.s3_options()
FILE_IO = {"s3.endpoint": S3["aws_endpoint_url"], "s3.region": S3["aws_region"],
           "s3.access-key-id": S3["aws_access_key_id"], "s3.secret-access-key": S3["aws_secret_access_key"]}


def store(path):
    return S3 if path.startswith("s3://") else None


def select(source, where):
    return f"SELECT * FROM {source} WHERE {where or 'true'}"


class PyIceberg:
    def iceberg(self, path, where=None, version=None):
        from pyiceberg.table import StaticTable

        return self.scan(StaticTable.from_metadata(path, FILE_IO), where, version)

    def catalog(self, path, table, token, where=None):
        from pyiceberg.catalog.rest import RestCatalog

        catalog = RestCatalog("lake", uri=path, token=token, **FILE_IO)
        if ("default", table) not in catalog.list_tables(catalog.list_namespaces()[0]):
            raise LookupError(f"the catalog does not list {table}")
        return self.scan(catalog.load_table(("default", table)), where, None)

    def scan(self, table, where, version):
        # Its filters take a literal's type from the column.
        return values.arrow_rows(table.scan(row_filter=(where or "true").replace("DATE ", ""), snapshot_id=version).to_arrow())

    def snapshots(self, path):
        from pyiceberg.table import StaticTable

        return [{"id": s.snapshot_id, "instant": s.summary["cdclake.instant"]} for s in StaticTable.from_metadata(path, FILE_IO).snapshots()]

    def snippet(self, code):
        return values.arrow_rows(worker.run_snippet(code))


class Polars:
    def iceberg(self, path, where=None, version=None):
        import polars
        from pyiceberg.table import StaticTable

        table = StaticTable.from_metadata(path, FILE_IO)
        return self.collect(polars.scan_iceberg(table, snapshot_id=version, storage_options=store(path)), where)

    def delta(self, path, where=None, version=None):
        import polars

        return self.collect(polars.scan_delta(path, version=version, storage_options=store(path)), where)

    def collect(self, frame, where):
        import polars

        return values.arrow_rows((frame.filter(polars.sql_expr(where)) if where else frame).collect().to_arrow())

    def snippet(self, code):
        return values.arrow_rows(worker.run_snippet(code).to_arrow())


class DeltaRS:
    def open(self, path, version=None):
        from deltalake import DeltaTable

        return DeltaTable(path, version=version, storage_options=store(path))

    def rows(self, reader):
        import pyarrow

        return values.arrow_rows(pyarrow.table(reader))

    def delta(self, path, where=None, version=None):
        from deltalake import QueryBuilder

        return self.rows(QueryBuilder().register("t", self.open(path, version)).execute(select("t", where)).read_all())

    def feed(self, path, version):
        return self.rows(self.open(path).load_cdf(starting_version=version).read_all())

    def version(self, path):
        return self.open(path).version()

    def change(self, path, action):
        import pyarrow
        from deltalake import write_deltalake

        table = self.open(path)
        {
            "vacuum": lambda: table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False, full=True),
            "delete": table.delete,
            "append": lambda: write_deltalake(table, pyarrow.table({"id": [99]}), mode="append", schema_mode="merge"),
        }[action]()

    def snippet(self, code):
        return self.rows(worker.run_snippet(code))


class DuckDB:
    def __init__(self):
        """Puts the extensions where INSTALL would, so that DuckDB loads them as it does for a user, and downloads nothing."""
        import duckdb

        self.extensions = tempfile.mkdtemp()
        for name in ("httpfs", "avro", "iceberg", "delta"):
            file = next(importlib.resources.files(f"duckdb_extension_{name}").rglob(name + ".duckdb_extension"))
            duckdb.connect(config={"extension_directory": self.extensions}).execute(f"INSTALL '{file}'")
        self.db = self.connect()
        self.db.execute(
            "CREATE SECRET (TYPE s3, KEY_ID ?, SECRET ?, REGION ?, ENDPOINT ?, URL_STYLE 'path', USE_SSL false)",
            [S3["aws_access_key_id"], S3["aws_secret_access_key"], S3["aws_region"], S3["aws_endpoint_url"].removeprefix("http://")])

    def connect(self):
        import duckdb

        return duckdb.connect(config={"extension_directory": self.extensions, "autoinstall_known_extensions": False})

    def query(self, sql):
        return values.arrow_rows(self.db.execute(sql).to_arrow_table())

    def iceberg(self, path, where=None, version=None):
        return self.query(select(f"iceberg_scan('{path}'" + (f", snapshot_from_id = {version})" if version else ")"), where))

    def delta(self, path, where=None, version=None):
        return self.query(select(f"delta_scan('{path}'" + (")" if version is None else f", version = {version})"), where))

    def catalog(self, path, table, token, where=None):
        self.db.execute(f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{path}', TOKEN '{token}', ACCESS_DELEGATION_MODE 'none')")
        try:
            return self.query(select(f'lake."default"."{table}"', where))
        finally:
            self.db.execute("DETACH lake")

    def snippet(self, code):
        with self.connect() as db:
            return values.arrow_rows(db.execute(code).to_arrow_table())


class ClickHouse:
    def __init__(self):
        import chdb.session

        # It reads local tables only below its working folder, and the tests keep theirs beside our scratch folder.
        os.chdir(os.path.dirname(tempfile.gettempdir()))
        self.session = chdb.session.Session()

    def iceberg(self, path, where=None):
        return self.scan("iceberg", path, where)

    def delta(self, path, where=None):
        return self.scan("deltaLake", path, where)

    def scan(self, function, path, where):
        source = f"{function}Local('{path}')"
        if store(path):
            url = f"{S3['aws_endpoint_url']}/{path.removeprefix('s3://')}"
            source = f"{function}S3('{url}', '{S3['aws_access_key_id']}', '{S3['aws_secret_access_key']}')"
        return self.snippet(select(source, where) + " SETTINGS date_time_overflow_behavior = 'saturate'")

    def snippet(self, code):
        import pyarrow

        answer = self.session.query(code, "Arrow").bytes()
        if not answer:
            return []
        table = pyarrow.ipc.open_file(answer).read_all()
        return values.arrow_rows(pyarrow.table([self.as_bytes(column) for column in table.columns], table.column_names))

    def as_bytes(self, column):
        """ClickHouse has one type for text and bytes, so both are returned as bytes."""
        import pyarrow

        strings = {pyarrow.string(): pyarrow.binary(), pyarrow.list_(pyarrow.string()): pyarrow.list_(pyarrow.binary())}
        return column.cast(strings.get(column.type, column.type))


class Spark:
    def __init__(self, jars):
        self.jars, self.catalogs = jars, {}

    @functools.cached_property
    def spark(self):
        return worker.start_spark_with(f"{self.jars}/*", "local[1]", {
            **worker.SMALL_TABLES,
            "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
            "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
            "spark.hadoop.fs.s3.impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
            # The catalog that reads by path. By default it answers from the version that it loaded first.
            "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.default_iceberg.type": "hadoop",
            "spark.sql.catalog.default_iceberg.warehouse": tempfile.mkdtemp(),
            "spark.sql.catalog.default_iceberg.cache-enabled": "false",
            # Delta's feed passes rows through Java's dates, and the older class of those cannot hold an infinite one.
            "spark.sql.datetime.java8API.enabled": "true",
            # Compiling a query takes longer than running it on a small table.
            "spark.sql.codegen.wholeStage": "false",
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
            "spark.sql.adaptive.enabled": "false",
            "spark.databricks.delta.snapshotPartitions": "1",
        })

    def rows(self, frame, where):
        return values.spark_rows(frame.where(where) if where else frame)

    def iceberg(self, path, where=None, version=None):
        options = {"versionAsOf": version} if version else {}
        return self.rows(self.spark.read.format("iceberg").options(**options).load(path), where)

    def delta(self, path, where=None, version=None):
        options = {} if version is None else {"versionAsOf": version}
        return self.rows(self.spark.read.format("delta").options(**options).load(worker.spark_path(path)), where)

    def catalog(self, path, table, token, where=None):
        name = self.catalogs.setdefault(path, f"lake{len(self.catalogs)}")
        for key, value in {"": "org.apache.iceberg.spark.SparkCatalog", ".type": "rest", ".uri": path, ".token": token,
                           ".cache-enabled": "false", ".io-impl": "org.apache.iceberg.hadoop.HadoopFileIO"}.items():
            self.spark.conf.set(f"spark.sql.catalog.{name}{key}", value)
        return self.rows(self.spark.table(f"{name}.default.`{table}`"), where)

    def feed(self, path, version):
        return self.rows(self.spark.read.format("delta").options(readChangeFeed="true", startingVersion=version).load(worker.spark_path(path)), None)

    def change(self, path, action):
        self.spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", "false")
        statement = {"vacuum": "VACUUM {} RETAIN 0 HOURS", "delete": "DELETE FROM {}", "append": "INSERT INTO {0} SELECT * FROM {0}"}[action]
        self.spark.sql(statement.format(f"delta.`{worker.spark_path(path)}`")).collect()

    def setting(self, name):
        return self.spark.conf.get(name)

    def snippet(self, code):
        return values.spark_rows(worker.run_snippet(code, spark=self.spark))


if __name__ == "__main__":
    engines = {"pyiceberg": PyIceberg, "polars": Polars, "delta-rs": DeltaRS, "duckdb": DuckDB, "clickhouse": ClickHouse, "spark": Spark}
    worker.serve(engines[sys.argv[1]](*sys.argv[2:]))

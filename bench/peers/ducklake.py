"""DuckLake at its best: unpartitioned, with a local catalog that holds small commits itself."""
import importlib.resources
import os
import tempfile
import time
import zlib

import duckdb

import worker
from orders import COLUMNS, TIMES, timed

IMAGE = "STRUCT(" + ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items()) + ")"
STORED = {"order_total": "image.order_total::DECIMAL(12,2)", **{name: f"make_timestamp(image.{name})" for name in TIMES}}
ROW = ", ".join(f"{STORED.get(name, f'image.{name}')} AS {name}" for name in COLUMNS)


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def read_events(file, **columns):
    return f"read_json({literal(file)}, format = 'newline_delimited', columns = {columns})"


class DuckLake:
    def __init__(self):
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.catalogs = {}
        self.load_extension("ducklake")
        if s3 := worker.s3_options():
            self.load_extension("httpfs")
            self.db.execute(
                "CREATE SECRET (TYPE s3, KEY_ID ?, SECRET ?, REGION ?, ENDPOINT ?, URL_STYLE 'path', USE_SSL false)",
                [s3["aws_access_key_id"], s3["aws_secret_access_key"], s3["aws_region"], s3["aws_endpoint_url"].removeprefix("http://")],
            )

    def load_extension(self, name):
        package = importlib.resources.files(f"duckdb_extension_{name}")
        self.db.load_extension(str(package / "extensions" / f"v{duckdb.__version__}" / f"{name}.duckdb_extension"))

    def catalog(self, path):
        """Each table has a catalog of its own, which stays attached."""
        if path not in self.catalogs:
            name = os.path.basename(path)
            file = os.path.join(tempfile.gettempdir(), f"{name}.ducklake")
            self.db.execute(f"ATTACH {literal('ducklake:' + file)} AS {name} (DATA_PATH {literal(path)}, DATA_INLINING_ROW_LIMIT 1000)")
            self.db.execute(f"CREATE TABLE IF NOT EXISTS {name}.t AS SELECT {ROW} FROM (SELECT NULL::{IMAGE} AS image) LIMIT 0")
            self.catalogs[path] = name
        return self.catalogs[path]

    @timed
    def load(self, path, events):
        self.db.execute(f"INSERT INTO {self.catalog(path)}.t SELECT {ROW} FROM (SELECT after AS image FROM {read_events(events, after=IMAGE)})")

    @timed
    def commit(self, path, events):
        table, parsed = f"{self.catalog(path)}.t", read_events(events, op="string", before=IMAGE, after=IMAGE)
        self.db.execute(f"""
            CREATE OR REPLACE TEMP TABLE batch AS SELECT op, {ROW} FROM (SELECT op, coalesce(after, before) AS image FROM {parsed});
            BEGIN;
            DELETE FROM {table} WHERE order_id IN (SELECT order_id FROM batch);
            INSERT INTO {table} SELECT * EXCLUDE op FROM batch WHERE op <> 'd' AND rowid IN (SELECT max(rowid) FROM batch GROUP BY order_id);
            COMMIT;
        """)

    def position(self, path):
        return str(self.db.sql(f"FROM {self.catalog(path)}.current_snapshot()").fetchone()[0])

    def changes(self, path, after):
        """An update comes back as a delete and an insert. Pairing them up for the count is not timed."""
        start = time.perf_counter()
        self.db.execute(f"CREATE OR REPLACE TEMP TABLE feed AS FROM {self.catalog(path)}.table_changes('t', {int(after) + 1}, {self.position(path)})")
        seconds = time.perf_counter() - start
        return {"seconds": seconds, "count": self.db.sql("SELECT count(DISTINCT (snapshot_id, order_id)) FROM feed").fetchone()[0]}

    @timed
    def compact(self, path):
        name = literal(self.catalog(path))
        self.db.execute(f"CALL ducklake_flush_inlined_data({name}); CALL ducklake_rewrite_data_files({name}, delete_threshold => 0)")

    def clean(self, path):
        name = self.catalog(path)
        self.db.execute(f"""
            CALL ducklake_merge_adjacent_files({literal(name)});
            CALL ducklake_expire_snapshots({literal(name)}, older_than => now());
            CALL ducklake_cleanup_old_files({literal(name)}, cleanup_all => true);
            CHECKPOINT __ducklake_metadata_{name};
        """)

    def digest(self, path):
        line = ", ".join(f"epoch_us({name})" if name in TIMES else name for name in COLUMNS)
        lines = self.db.sql(f"SELECT encode(concat_ws('|', {line})) FROM {self.catalog(path)}.t").fetchall()
        return {"rows": len(lines), "sum": sum(zlib.crc32(line) for (line,) in lines)}


worker.serve(DuckLake())

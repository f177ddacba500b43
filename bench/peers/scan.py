"""DuckDB on one of our tables through Iceberg, and on its own Parquet file of the same rows."""
import importlib.resources
import os
import statistics
import tempfile
import time

import duckdb

import worker

RUNS = 15

QUERIES = {
    "totals": "SELECT status, city, count(*), sum(order_total), sum(quantity) FROM {} GROUP BY ALL ORDER BY ALL",
    "filter": "SELECT customer_id, sum(order_total) AS spent FROM {} WHERE NOT gift AND quantity > 2 GROUP BY ALL ORDER BY spent DESC, customer_id LIMIT 10",
    "all": "SELECT sum(hash(COLUMNS(*))) FROM {}",
}


class Scan:
    def __init__(self):
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False})
        for name in ("httpfs", "avro", "iceberg"):
            self.db.load_extension(str(next(importlib.resources.files(f"duckdb_extension_{name}").rglob(name + ".duckdb_extension"))))
        self.sources = {}

    def open(self, path):
        """Writes the plain file, and returns how many rows the table has."""
        self.db.execute("SET VARIABLE iceberg = ?", [path + "/.hoodie/cdclake/iceberg"])
        self.db.execute("SET VARIABLE plain = ?", [plain := os.path.join(tempfile.gettempdir(), "plain.parquet")])
        self.sources = {"iceberg": "iceberg_scan(getvariable('iceberg'))", "parquet": "read_parquet(getvariable('plain'))"}
        rows = self.db.sql(f"FROM {self.sources['iceberg']} ORDER BY order_id")
        rows.write_parquet(plain, compression="zstd")
        return rows.count("*").fetchone()[0]

    def time(self, query):
        """The median seconds on each source. They take turns, so that a drift of the machine's speed hits both."""
        times, answers = {name: [] for name in self.sources}, {}
        for _ in range(RUNS):
            for name, source in self.sources.items():
                start = time.perf_counter()
                answers[name] = self.db.execute(QUERIES[query].format(source)).fetchall()
                times[name].append(time.perf_counter() - start)
        if answers["iceberg"] != answers["parquet"]:
            raise ValueError(f"the answers to {query} differ")
        return {name: statistics.median(seconds) for name, seconds in times.items()}


worker.serve(Scan())

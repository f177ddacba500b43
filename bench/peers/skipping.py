"""How many of a table's files DuckDB opens for a point filter, by its own profile."""
import importlib.resources
import re
import statistics

import duckdb

import worker

SOURCES = {"iceberg": "iceberg_scan(getvariable('path') || '/.hoodie/cdclake/iceberg')", "delta": "delta_scan(getvariable('path'))"}


class Skipping:
    def __init__(self):
        self.db = duckdb.connect(config={"autoinstall_known_extensions": False})
        for name in ("httpfs", "avro", "iceberg", "delta"):
            self.db.load_extension(str(next(importlib.resources.files(f"duckdb_extension_{name}").rglob(name + ".duckdb_extension"))))

    def files(self, query):
        profile = self.db.execute("EXPLAIN (ANALYZE, FORMAT json) " + query).fetchone()[1]
        return int(re.search(r'"Total Files Read": "(\d+)"', profile)[1])

    def opened(self, path, through, column, filters):
        """The mean over the values of rows drawn at random, and the count with no filter. Each answer is checked against a full scan."""
        self.db.execute("SET VARIABLE path = ?", [path])
        source = SOURCES[through]
        values = self.db.sql(f"SELECT {column}, count(*) OVER (PARTITION BY {column}) FROM {source} ORDER BY hash(order_id) LIMIT {filters}").fetchall()
        opened = []
        for value, rows in values:
            query = f"SELECT count(quantity) FROM {source} WHERE {column} = {value}"
            if self.db.sql(query).fetchone()[0] != rows:
                raise ValueError(f"{query} misses rows")
            opened.append(self.files(query))
        return {"opened": statistics.mean(opened), "all": self.files(f"SELECT sum(quantity) FROM {source}")}


worker.serve(Skipping())

"""delta-rs: Arrow parses the events, and a MERGE limited to their partitions applies them."""
import zlib

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from deltalake import DeltaTable, QueryBuilder, write_deltalake

import worker
from orders import COLUMNS, TIMES, timed

ARROW = {"long": pa.int64(), "int": pa.int32(), "string": pa.string(), "boolean": pa.bool_()}
IMAGE = pa.struct([(name, ARROW[kind]) for name, kind in COLUMNS.items()])
PARSING = pyarrow.json.ParseOptions(
    explicit_schema=pa.schema([("op", pa.string()), ("before", IMAGE), ("after", IMAGE)]),
    unexpected_field_behavior="ignore",
)
STORED = {"order_total": pa.decimal128(12, 2), **dict.fromkeys(TIMES, pa.timestamp("us", "UTC"))}


def parse(file):
    events = pyarrow.json.read_json(file, parse_options=PARSING)
    images = pc.coalesce(events["after"], events["before"])
    columns = {name: pc.struct_field(images, name) for name in COLUMNS}
    columns.update({name: columns[name].cast(kind) for name, kind in STORED.items()})
    return pa.table({**columns, "order_date": columns["created_at"].cast(pa.date32()), "op": events["op"]})


def last_of_each_key(rows):
    numbered = pa.table({"key": rows["order_id"], "n": pa.array(range(len(rows)))})
    return rows.take(numbered.group_by("key").aggregate([("n", "max")])["n_max"])


class Delta:
    def __init__(self):
        self.options = worker.s3_options() or None
        self.tables = {}

    def table(self, path):
        """The handle stays open, so that no call reads the log from its start."""
        if path not in self.tables:
            self.tables[path] = DeltaTable(path, storage_options=self.options)
        return self.tables[path]

    @timed
    def load(self, path, events):
        rows = parse(events).drop_columns("op")
        if path in self.tables:
            write_deltalake(self.table(path), rows, mode="append")
        else:
            feed = {"delta.enableChangeDataFeed": "true"}
            write_deltalake(path, rows, partition_by=["order_date"], configuration=feed, storage_options=self.options)
            self.table(path)

    @timed
    def commit(self, path, events):
        rows = last_of_each_key(parse(events))
        days = ", ".join(f"'{day}'" for day in pc.unique(rows["order_date"]).to_pylist())
        match = f"t.order_date IN ({days}) AND t.order_date = s.order_date AND t.order_id = s.order_id"
        (
            self.table(path).merge(rows, match, source_alias="s", target_alias="t")
            .when_matched_delete("s.op = 'd'")
            .when_matched_update_all(except_cols=["op"])
            .when_not_matched_insert_all("s.op <> 'd'", except_cols=["op"])
            .execute()
        )

    def position(self, path):
        return str(self.table(path).version())

    @timed
    def changes(self, path, after):
        feed = pa.table(self.table(path).load_cdf(starting_version=int(after) + 1).read_all())
        return pc.sum(pc.not_equal(feed["_change_type"].cast(pa.string()), "update_preimage")).as_py()

    def compact(self, path):
        return {"seconds": 0}  # Every MERGE has rewritten the files that it touched.

    def digest(self, path):
        rows = pa.table(QueryBuilder().register("t", self.table(path)).execute("SELECT * FROM t").read_all())
        texts = [(rows[name].cast(pa.int64()) if name in TIMES else rows[name]).cast(pa.string()) for name in COLUMNS]
        lines = pc.binary_join_element_wise(*texts, "|").cast(pa.binary()).to_pylist()
        return {"rows": len(lines), "sum": sum(map(zlib.crc32, lines))}


worker.serve(Delta())

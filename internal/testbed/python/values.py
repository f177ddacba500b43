"""Rows as Reader.Read in Go states them, from Arrow and from Spark."""
import base64
import decimal
import json
import math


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
    return row and {name: plain(value) for name, value in row.items()}


def arrow_rows(table):
    """Times come as numbers, since Python's own end at the year 9999."""
    columns = [column.cast(counted_type(column.type)).to_pylist() for column in table.columns]
    return [plain_row(dict(zip(table.schema.names, values))) for values in zip(*columns)]


def counted_type(kind):
    import pyarrow

    if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        return pyarrow.large_list(counted_type(kind.value_type))
    if pyarrow.types.is_date32(kind):
        return pyarrow.int32()
    return pyarrow.int64() if pyarrow.types.is_timestamp(kind) else kind


def spark_rows(frame):
    columns = [f"{counted_column(f'`{field.name}`', field.dataType)} AS `{field.name}`" for field in frame.schema]
    return [plain_row(row.asDict()) for row in frame.selectExpr(columns).collect()]


def counted_column(column, kind):
    if kind.typeName() == "array":
        return f"transform({column}, item -> {counted_column('item', kind.elementType)})"
    forms = {"date": "unix_date({})", "timestamp": "unix_micros({})", "timestamp_ntz": "unix_micros(cast({} AS timestamp))"}
    return forms.get(kind.typeName(), "{}").format(column)

package columnar

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const createdBy = "cdclake version 1.0.0 (build 0)"

// AppendFooter ends a file whose row groups lie one after the other from offset.
func (e *Encoder) AppendFooter(dst []byte, offset int64, name string, properties ...format.KeyValue) ([]byte, error) {
	footer := format.FileMetaData{
		Version: 1, CreatedBy: createdBy, RowGroups: append([]format.RowGroup{}, e.groups...),
		Schema: []format.SchemaElement{{Name: name, NumChildren: thrift.New(int32(len(e.columns)))}},
		// Without this key Spark refuses dates before 1582, not knowing their calendar.
		KeyValueMetadata: append([]format.KeyValue{{Key: "org.apache.spark.version", Value: "3.5.0"}}, properties...),
	}
	for i := range e.columns {
		footer.Schema = appendElements(footer.Schema, e.columns[i].field)
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	for g := range footer.RowGroups {
		group := &footer.RowGroups[g]
		footer.NumRows += group.NumRows
		group.Ordinal = int16(g)
		shift(group, offset)
	}
	return appendFooter(dst, &footer)
}

func appendFooter(dst []byte, footer *format.FileMetaData) ([]byte, error) {
	encoded, err := thrift.Marshal(&thrift.CompactProtocol{}, footer)
	if err != nil {
		return dst, fmt.Errorf("encode Parquet footer: %w", err)
	}
	return append(binary.LittleEndian.AppendUint32(append(dst, encoded...), uint32(len(encoded))), Magic...), nil
}

var (
	plainEncodings      = []format.Encoding{format.Plain, format.RLE}
	dictionaryEncodings = []format.Encoding{format.Plain, format.RLE, format.RLEDictionary}
)

// describe gives the footer's entry for a chunk that starts at offset, and whose data pages start at dataOffset.
func (c *Column) describe(codec Codec, offset, dataOffset int64) format.ColumnMetaData {
	meta := format.ColumnMetaData{
		Type: physicalTypes[c.leaf.Kind], Codec: parquetCodecs[codec], Encoding: plainEncodings, PathInSchema: c.field.path(),
		NumValues: c.count, TotalUncompressedSize: c.plainSize, TotalCompressedSize: dataOffset - offset + int64(len(c.bytes)),
		DataPageOffset: dataOffset, Statistics: format.Statistics{NullCount: c.nulls},
	}
	if c.dictionary.pages > 0 {
		meta.Encoding, meta.DictionaryPageOffset = dictionaryEncodings, offset
	}
	meta.Statistics.MinValue, meta.Statistics.MaxValue = c.bounds.encode(c.leaf)
	return meta
}

func (f *Field) path() []string {
	if f.Type.Kind == schema.List {
		return []string{f.Name, "list", "element"}
	}
	return []string{f.Name}
}

var physicalTypes = [...]format.Type{
	schema.Bool: format.Boolean, schema.Int32: format.Int32, schema.Date: format.Int32,
	schema.Int64: format.Int64, schema.Time: format.Int64, schema.Timestamp: format.Int64,
	schema.Float32: format.Float, schema.Float64: format.Double, schema.Decimal: format.FixedLenByteArray,
	schema.String: format.ByteArray, schema.Bytes: format.ByteArray, schema.Object: format.ByteArray, schema.Unknown: format.ByteArray,
}

// plainWidth is the bytes that each value of a scalar type takes, or zero if that is not fixed.
func plainWidth(t schema.Type) int {
	switch physicalTypes[t.Kind] {
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.FixedLenByteArray:
		return t.Size()
	default:
		return 0
	}
}

// appendElements writes a list in the standard three levels.
func appendElements(dst []format.SchemaElement, field Field) []format.SchemaElement {
	if field.Type.Kind != schema.List {
		return append(dst, leafElement(field.Name, field.ID, field.Type))
	}
	one := thrift.New[int32](1)
	return append(dst,
		format.SchemaElement{
			Name: field.Name, FieldID: field.ID, RepetitionType: thrift.New(format.Optional), NumChildren: one,
			ConvertedType: thrift.New(deprecated.List), LogicalType: format.LogicalType{Value: &format.ListType{}},
		},
		format.SchemaElement{Name: "list", RepetitionType: thrift.New(format.Repeated), NumChildren: one},
		leafElement("element", field.ElementID, *field.Type.Elem))
}

// leafElement leaves a Time a plain count of microseconds: Parquet's ends at 24 hours, and Spark refuses it.
func leafElement(name string, id int32, t schema.Type) format.SchemaElement {
	e := format.SchemaElement{Name: name, FieldID: id, Type: thrift.New(physicalTypes[t.Kind]), RepetitionType: thrift.New(format.Optional)}
	switch t.Kind {
	case schema.String, schema.Unknown:
		e.ConvertedType, e.LogicalType.Value = thrift.New(deprecated.UTF8), &format.StringType{}
	case schema.Object:
		e.ConvertedType, e.LogicalType.Value = thrift.New(deprecated.Json), &format.JsonType{}
	case schema.Date:
		e.ConvertedType, e.LogicalType.Value = thrift.New(deprecated.Date), &format.DateType{}
	case schema.Timestamp:
		e.ConvertedType = thrift.New(deprecated.TimestampMicros)
		e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: t.Zoned, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case schema.Decimal:
		precision, scale := int32(t.Precision), int32(t.Scale)
		e.ConvertedType, e.LogicalType.Value = thrift.New(deprecated.Decimal), &format.DecimalType{Precision: precision, Scale: scale}
		e.TypeLength, e.Precision, e.Scale = thrift.New(int32(t.Size())), thrift.New(precision), thrift.New(scale)
	}
	return e
}

package hudiread

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// parquet-go's page reader pools Zstandard decoders, whose channels would pass from one synctest bubble
// to the next. So this file walks the pages itself, with that library's encodings and this decoder.
var zstdDecoder, _ = zstd.NewReader(nil) // Only a bad option fails.

// Parquet is a data file's rows in their order, and its columns other than Hudi's by name.
type Parquet struct {
	Keys    []string
	Rows    []Row
	Columns map[string]Column
}

// Column has a field id, and a type as Iceberg spells it.
type Column struct {
	ID   int
	Type string
}

// DecodeParquet reads a file with Hudi's meta columns.
func DecodeParquet(body []byte) (*Parquet, error) {
	file, err := parquet.OpenFile(bytes.NewReader(body), int64(len(body)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	content, builders := &Parquet{Columns: map[string]Column{}}, make([]rowBuilder, file.NumRows())
	for _, column := range file.Root().Columns() {
		meta := strings.HasPrefix(column.Name(), metaPrefix)
		if !meta {
			content.Columns[column.Name()] = Column{column.ID(), typeName(column.Type())}
		}
		if len(builders) > 0 && (column.Name() == keyColumn || !meta) {
			if err := readColumn(body, file.Metadata(), column, builders); err != nil {
				return nil, err
			}
		}
	}
	for i := range builders {
		content.Keys, content.Rows = append(content.Keys, builders[i].key), append(content.Rows, builders[i].finish())
	}
	return content, nil
}

var typeNames = map[parquet.Kind]string{
	parquet.Boolean: "boolean", parquet.Int32: "int", parquet.Int64: "long", parquet.Float: "float", parquet.Double: "double", parquet.ByteArray: "string",
}

func typeName(t parquet.Type) string {
	if t.Kind() == parquet.FixedLenByteArray {
		decimal := t.LogicalType().Value.(*format.DecimalType)
		return fmt.Sprintf("decimal(%d,%d)", decimal.Precision, decimal.Scale)
	}
	return typeNames[t.Kind()]
}

func decodeBase(body []byte) (map[string]Row, error) {
	content, err := DecodeParquet(body)
	if err != nil {
		return nil, err
	}
	rows := make(map[string]Row, len(content.Keys))
	for i, key := range content.Keys {
		rows[key] = content.Rows[i]
	}
	if len(rows) < len(content.Keys) {
		return nil, errors.New("a key is there twice")
	}
	return rows, nil
}

func readColumn(body []byte, footer *format.FileMetaData, column *parquet.Column, rows []rowBuilder) error {
	for _, group := range footer.RowGroups {
		meta := &group.Columns[column.Index()].MetaData
		chunk := bytes.NewBuffer(body[cmp.Or(meta.DictionaryPageOffset, meta.DataPageOffset):][:meta.TotalCompressedSize])
		var dictionary []parquet.Value
		for chunk.Len() > 0 {
			header, page, err := readPage(chunk, meta.Codec)
			if err != nil {
				return err
			}
			if header.Type == format.DictionaryPage {
				dictionary, err = plainValues(column.Type(), page, int(header.DictionaryPageHeader.V.NumValues))
				if err != nil {
					return err
				}
				continue
			}
			data := header.DataPageHeader.V
			if err := readValues(column, dictionary, data.Encoding, page, rows[:data.NumValues]); err != nil {
				return err
			}
			rows = rows[data.NumValues:]
		}
	}
	if len(rows) > 0 {
		return errors.New("a column has too few values")
	}
	return nil
}

func readPage(chunk *bytes.Buffer, codec format.CompressionCodec) (header format.PageHeader, page []byte, err error) {
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(chunk)).Decode(&header); err != nil {
		return header, nil, err
	}
	stored := chunk.Next(int(header.CompressedPageSize))
	if int32(crc32.ChecksumIEEE(stored)) != header.CRC {
		return header, nil, errors.New("a page's checksum does not match")
	}
	if codec == format.Zstd {
		page, err = zstdDecoder.DecodeAll(stored, nil)
	} else {
		page, err = parquet.LookupCompressionCodec(codec).Decode(nil, stored)
	}
	return header, page, err
}

// readValues reads a data page of a nullable scalar, which has a value or a null for each of rows.
func readValues(column *parquet.Column, dictionary []parquet.Value, encoding format.Encoding, page []byte, rows []rowBuilder) error {
	valuesAt := 4 + binary.LittleEndian.Uint32(page)
	levels, err := (&rle.Encoding{BitWidth: 1}).DecodeLevels(nil, page[4:valuesAt])
	if err != nil {
		return err
	}
	var values []parquet.Value
	if encoding == format.RLEDictionary {
		var indexes []int32
		indexes, err = parquet.RLEDictionary.DecodeInt32(nil, page[valuesAt:])
		for _, index := range indexes {
			values = append(values, dictionary[index])
		}
	} else {
		values, err = plainValues(column.Type(), page[valuesAt:], bytes.Count(levels, []byte{1}))
	}
	if err != nil {
		return err
	}
	for i, level := range levels {
		if level == 1 {
			rows[i].add(column.Name(), parquetText(values[0], column.Type()))
			values = values[1:]
		}
	}
	return nil
}

func plainValues(t parquet.Type, data []byte, count int) ([]parquet.Value, error) {
	decoded, err := t.Decode(t.NewValues(nil, nil), data, &parquet.Plain)
	if err != nil {
		return nil, err
	}
	values := make([]parquet.Value, count)
	if _, err := t.NewPage(0, count, decoded).Values().ReadValues(values); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return values, nil
}

func parquetText(v parquet.Value, t parquet.Type) string {
	if v.Kind() == parquet.FixedLenByteArray {
		return decimalText(v.ByteArray(), int(t.LogicalType().Value.(*format.DecimalType).Scale))
	}
	return v.String()
}

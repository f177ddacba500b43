package hudiread

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

func decodeBase(body []byte) (map[string]Row, error) {
	file, err := parquet.OpenFile(bytes.NewReader(body), int64(len(body)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	builders := make([]rowBuilder, file.NumRows())
	for _, column := range file.Root().Columns() {
		if len(builders) > 0 && (column.Name() == keyColumn || !strings.HasPrefix(column.Name(), metaPrefix)) {
			if err := readColumn(column, builders); err != nil {
				return nil, err
			}
		}
	}
	rows := make(map[string]Row, len(builders))
	for i := range builders {
		rows[builders[i].key] = builders[i].finish()
	}
	if len(rows) < len(builders) {
		return nil, errors.New("a key is there twice")
	}
	return rows, nil
}

func readColumn(column *parquet.Column, rows []rowBuilder) error {
	pages := column.Pages()
	defer pages.Close()
	for len(rows) > 0 {
		page, err := pages.ReadPage()
		if err != nil {
			return err
		}
		values := make([]parquet.Value, page.NumValues())
		if _, err := page.Values().ReadValues(values); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for i, v := range values {
			if !v.IsNull() {
				rows[i].add(column.Name(), parquetText(v, column.Type()))
			}
		}
		rows = rows[len(values):]
		parquet.Release(page)
	}
	return nil
}

func parquetText(v parquet.Value, t parquet.Type) string {
	if v.Kind() == parquet.FixedLenByteArray {
		return decimalText(v.ByteArray(), int(t.LogicalType().Value.(*format.DecimalType).Scale))
	}
	return v.String()
}

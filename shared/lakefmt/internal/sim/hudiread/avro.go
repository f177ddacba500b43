package hudiread

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
)

// metadata holds what readers use of a commit, a compaction plan or a clean.
type metadata struct {
	Stats *map[string][]struct {
		Path *string `avro:"path"`
		Size *int64  `avro:"fileSizeInBytes"`
		// Previous is the base file that this one replaces.
		Previous *string           `avro:"prevBaseFile"`
		CDC      *map[string]int64 `avro:"cdcStats"`
	} `avro:"partitionToWriteStats"`
	Operation  *string              `avro:"operationType"`
	Extra      *map[string]string   `avro:"extraMetadata"`
	Replaced   *map[string][]string `avro:"partitionToReplaceFileIds"`
	Operations *[]struct {
		FileID    *string `avro:"fileId"`
		Partition *string `avro:"partitionPath"`
	} `avro:"operations"`
	EarliestCommitToRetain string `avro:"earliestCommitToRetain"`
}

func decodeContainer(body []byte, into *metadata) error {
	var header ocf.Header
	r := avro.NewReader(nil, 0).Reset(body)
	r.ReadVal(ocf.HeaderSchema, &header)
	schema, err := parseSchema(string(header.Meta["avro.schema"]))
	if err != nil {
		return err
	}
	if count, size := r.ReadLong(), r.ReadLong(); count != 1 || size == 0 {
		return errors.New("not a container of one record")
	}
	r.ReadVal(schema.RecordSchema, into)
	return r.Error
}

type avroSchema struct {
	*avro.RecordSchema
	// decimals holds the size and scale of each decimal field.
	decimals map[string]string
}

// schemas spares the parsing, which would take most of a simulation's time.
var schemas sync.Map

func parseSchema(text string) (*avroSchema, error) {
	if known, ok := schemas.Load(text); ok {
		return known.(*avroSchema), nil
	}
	parsed, err := avro.ParseWithCache(text, "", &avro.SchemaCache{})
	record, ok := parsed.(*avro.RecordSchema)
	if !ok {
		return nil, fmt.Errorf("%.40q is not the schema of a record: %w", text, err)
	}
	schema := &avroSchema{record, map[string]string{}}
	for _, field := range record.Fields() {
		if fixed, ok := present(field).(*avro.FixedSchema); ok {
			schema.decimals[field.Name()] = fmt.Sprint(fixed.Size(), scale(fixed))
		}
	}
	schemas.Store(text, schema)
	return schema, nil
}

// reads reports whether a log's decimals are still the table's. Hudi 1.0.2 fails on others.
func (s *avroSchema) reads(decimals map[string]string) bool {
	for name, form := range decimals {
		if s.decimals[name] != form {
			return false
		}
	}
	return true
}

// present is the type of a field that is not null.
func present(field *avro.Field) avro.Schema {
	if union, ok := field.Type().(*avro.UnionSchema); ok {
		return union.Types()[1]
	}
	return field.Type()
}

func scale(fixed *avro.FixedSchema) int { return fixed.Logical().(*avro.DecimalLogicalSchema).Scale() }

// decodeLog applies a log's blocks in order.
func decodeLog(body []byte, instant string) (log content, _ error) {
	const deleteBlock, dataBlock = 1, 3
	log.rows = map[string]Row{}
	for file := bytes.NewBuffer(body); file.Len() > 0; {
		magic, block := file.Next(6), bytes.NewBuffer(file.Next(number(file, 8)))
		size, version, kind, headers := block.Len(), number(block, 4), number(block, 4), map[int]string{}
		for range number(block, 4) {
			key := number(block, 4)
			headers[key] = string(block.Next(number(block, 4)))
		}
		records := bytes.NewBuffer(block.Next(number(block, 8)))
		if string(magic) != "#HUDI#" || version != 1 || headers[0] != instant || kind != deleteBlock && kind != dataBlock ||
			number(records, 4) != 3 || number(block, 4) != 0 || number(block, 8) != size+6 {
			return log, errors.New("corrupt block")
		}
		schema, err := parseSchema(headers[2])
		if err == nil && kind == dataBlock {
			err = log.addRows(schema, records)
		} else if err == nil {
			err = log.addDeletes(records.Next(number(records, 4)))
		}
		if err != nil {
			return log, err
		}
	}
	return log, nil
}

func number(b *bytes.Buffer, size int) int {
	var word [8]byte
	copy(word[8-size:], b.Next(size))
	return int(binary.BigEndian.Uint64(word[:]))
}

func (c *content) addRows(schema *avroSchema, records *bytes.Buffer) error {
	c.decimals = schema.decimals
	r := avro.NewReader(nil, 0)
	for range number(records, 4) {
		r.Reset(records.Next(number(records, 4)))
		var row rowBuilder
		for _, field := range schema.Fields() {
			if r.ReadLong() == 1 {
				row.add(field.Name(), avroText(r, present(field)))
			}
		}
		c.rows[row.key] = row.finish()
	}
	return r.Error
}

func (c *content) addDeletes(list []byte) error {
	r := avro.NewReader(nil, 0).Reset(list)
	for range r.ReadLong() {
		_, key, _, _ := r.ReadLong(), r.ReadString(), r.ReadLong(), r.ReadString()
		if branch, value := r.ReadLong(), r.ReadLong(); branch != 2 || value != 0 {
			return errors.New("a delete has an ordering value")
		}
		c.rows[key] = ""
	}
	return r.Error
}

func avroText(r *avro.Reader, t avro.Schema) string {
	switch t.Type() {
	case avro.Int, avro.Long:
		return strconv.FormatInt(r.ReadLong(), 10)
	case avro.Double:
		return strconv.FormatFloat(r.ReadDouble(), 'f', -1, 64)
	case avro.String:
		return r.ReadString()
	case avro.Fixed:
		unscaled := make([]byte, t.(*avro.FixedSchema).Size())
		r.Read(unscaled)
		return decimalText(unscaled, scale(t.(*avro.FixedSchema)))
	default:
		r.ReportError("read", "simulated tables have no column of type "+string(t.Type()))
		return ""
	}
}

// decimalText reads a decimal that is not negative.
func decimalText(unscaled []byte, scale int) string {
	digits := fmt.Sprintf("%0*d", scale+1, new(big.Int).SetBytes(unscaled))
	return digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

type rowBuilder struct {
	key     string
	columns []string
}

func (b *rowBuilder) add(name, text string) {
	if name == keyColumn {
		b.key = text
	} else if !strings.HasPrefix(name, metaPrefix) {
		name, _, _ = strings.Cut(name, "__") // A superseded column keeps its values under a numbered name.
		b.columns = append(b.columns, name+"="+text)
	}
}

func (b *rowBuilder) finish() Row {
	slices.Sort(b.columns)
	return Row(strings.Join(b.columns, " "))
}

const (
	metaPrefix = "_hoodie_"
	keyColumn  = metaPrefix + "record_key"
)

package viewread

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/klauspost/compress/flate"
	"github.com/parquet-go/parquet-go"
)

// IcebergFolder is where a table's metadata lies.
const IcebergFolder = ".hoodie/cdclake/iceberg/metadata/"

type tableMetadata struct {
	Current int64 `json:"current-snapshot-id"`
	Schemas []struct {
		ID     int `json:"schema-id"`
		Fields []struct {
			ID         int
			Name, Type string
		}
	}
	Snapshots []icebergSnapshot
}

type icebergSnapshot struct {
	ID     int64  `json:"snapshot-id"`
	List   string `json:"manifest-list"`
	Schema int    `json:"schema-id"`
}

type manifestFile struct {
	Path     string `avro:"manifest_path"`
	Length   int64  `avro:"manifest_length"`
	Sequence int64  `avro:"sequence_number"`
}

type manifestEntry struct {
	Status   int    `avro:"status"`
	Sequence *int64 `avro:"sequence_number"`
	File     struct {
		Content int    `avro:"content"`
		Path    string `avro:"file_path"`
		Rows    int64  `avro:"record_count"`
		Size    int64  `avro:"file_size_in_bytes"`
	} `avro:"data_file"`
}

const statusDeleted, contentData = 2, 0

type positionDelete struct {
	Path     string `parquet:"file_path"`
	Position int64  `parquet:"pos"`
}

// IcebergByHint reads the version that the hint names, as PyIceberg and DuckDB do.
func (f *Folder) IcebergByHint() (Rows, error) {
	m, err := f.hintedMetadata()
	if err != nil {
		return nil, err
	}
	return f.icebergSnapshot(m, m.Current)
}

// IcebergByListing reads the highest version, as ClickHouse does.
func (f *Folder) IcebergByListing() (Rows, error) {
	highest := 0
	for key := range f.bodies {
		if name, ok := strings.CutPrefix(key, IcebergFolder+"v"); ok {
			version, _ := strconv.Atoi(strings.TrimSuffix(name, ".metadata.json"))
			highest = max(highest, version)
		}
	}
	if highest == 0 {
		return nil, ErrNoTable
	}
	m, err := f.metadata(strconv.Itoa(highest))
	if err != nil {
		return nil, err
	}
	return f.icebergSnapshot(m, m.Current)
}

// IcebergHistory reads every snapshot that time travel offers, oldest first.
func (f *Folder) IcebergHistory() (history []Rows, _ error) {
	m, err := f.hintedMetadata()
	for i := 0; err == nil && i < len(m.Snapshots); i++ {
		var rows Rows
		rows, err = f.icebergSnapshot(m, m.Snapshots[i].ID)
		history = append(history, rows)
	}
	return history, err
}

func (f *Folder) hintedMetadata() (*tableMetadata, error) {
	hint, err := open(f, IcebergFolder+"version-hint.text", -1, raw)
	if err != nil {
		return nil, ErrNoTable
	}
	return f.metadata(string(hint))
}

func (f *Folder) metadata(version string) (*tableMetadata, error) {
	return open(f, IcebergFolder+"v"+version+".metadata.json", -1, func(body []byte) (m *tableMetadata, _ error) {
		err := json.Unmarshal(body, &m)
		return m, err
	})
}

func (f *Folder) key(path string) string {
	if key, ok := strings.CutPrefix(path, f.Location+"/"); ok {
		return key
	}
	return "outside the table: " + path
}

func (f *Folder) icebergSnapshot(m *tableMetadata, id int64) (Rows, error) {
	at := slices.IndexFunc(m.Snapshots, func(s icebergSnapshot) bool { return s.ID == id })
	if at < 0 {
		return nil, fmt.Errorf("the metadata lacks snapshot %d", id)
	}
	var columns []column
	for _, schema := range m.Schemas {
		for _, field := range schema.Fields {
			if schema.ID == m.Snapshots[at].Schema {
				columns = append(columns, column{field.ID, field.Name, strings.ReplaceAll(field.Type, " ", "")})
			}
		}
	}
	data, deletes, err := f.liveEntries(m.Snapshots[at].List)
	rows := Rows{}
	for i := 0; err == nil && i < len(data); i++ {
		file := dataFile{key: f.key(data[i].File.Path), size: data[i].File.Size, rows: data[i].File.Rows}
		if file.deleted, err = f.deletedFrom(data[i], deletes); err == nil {
			err = f.scan(rows, columns, file)
		}
	}
	return rows, err
}

// liveEntries gives each entry its sequence number, which it may inherit from its manifest.
func (f *Folder) liveEntries(list string) (data, deletes []manifestEntry, _ error) {
	manifests, err := open(f, f.key(list), -1, decodeAvro[manifestFile])
	if err != nil {
		return nil, nil, err
	}
	for _, manifest := range manifests {
		entries, err := open(f, f.key(manifest.Path), manifest.Length, decodeAvro[manifestEntry])
		if err != nil {
			return nil, nil, err
		}
		for _, e := range entries {
			if e.Sequence == nil {
				e.Sequence = &manifest.Sequence
			}
			switch {
			case e.Status == statusDeleted:
			case e.File.Content == contentData:
				data = append(data, e)
			default:
				deletes = append(deletes, e)
			}
		}
	}
	return data, deletes, nil
}

// deletedFrom applies a position delete to the file of that path, unless the file is newer.
func (f *Folder) deletedFrom(data manifestEntry, deletes []manifestEntry) (positions []int64, _ error) {
	for _, e := range deletes {
		rows, err := open(f, f.key(e.File.Path), e.File.Size, decodeParquet[positionDelete])
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row.Path == data.File.Path && *data.Sequence <= *e.Sequence {
				positions = append(positions, row.Position)
			}
		}
	}
	return positions, nil
}

func decodeParquet[T any](body []byte) ([]T, error) {
	return parquet.Read[T](bytes.NewReader(body), int64(len(body)), parquet.SchemaOf(new(T)))
}

// schemas spares the parsing, which would take most of a simulation's time.
var schemas sync.Map

func decodeAvro[T any](body []byte) (records []T, _ error) {
	var header ocf.Header
	r := avro.NewReader(nil, 0).Reset(body)
	r.ReadVal(ocf.HeaderSchema, &header)
	text := string(header.Meta["avro.schema"])
	schema, known := schemas.Load(text)
	if !known {
		parsed, err := avro.ParseWithCache(text, "", &avro.SchemaCache{})
		if err != nil {
			return nil, err
		}
		schema, _ = schemas.LoadOrStore(text, parsed)
	}
	for count := r.ReadLong(); r.Error == nil; count = r.ReadLong() {
		stored := r.ReadBytes()
		block := avro.NewReader(nil, 0).Reset(stored)
		if string(header.Meta["avro.codec"]) == string(ocf.Deflate) {
			block = avro.NewReader(flate.NewReader(bytes.NewReader(stored)), 1<<10)
		}
		for range count {
			var record T
			block.ReadVal(schema.(avro.Schema), &record)
			records = append(records, record)
		}
		if block.Error != nil {
			return nil, block.Error
		}
		r.SkipNBytes(len(header.Sync))
	}
	return records, nil
}

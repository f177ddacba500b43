package viewread

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"
)

// DeltaFolder is where a table's log lies.
const DeltaFolder = "_delta_log/"

type action struct {
	Metadata *deltaMetadata `json:"metaData" parquet:"metaData,optional"`
	Add      *fileAction    `json:"add" parquet:"add,optional"`
	Remove   *fileAction    `json:"remove" parquet:"-"`
	Changes  *fileAction    `json:"cdc" parquet:"-"`
}

type deltaMetadata struct {
	Schema        string            `json:"schemaString" parquet:"schemaString"`
	Configuration map[string]string `json:"configuration" parquet:"configuration"`
}

type fileAction struct {
	Path       string  `json:"path" parquet:"path"`
	Size       int64   `json:"size" parquet:"size"`
	DataChange bool    `json:"dataChange" parquet:"dataChange"`
	Stats      string  `json:"stats" parquet:"stats,optional"`
	Vector     *vector `json:"deletionVector" parquet:"deletionVector,optional"`
}

type vector struct {
	Storage     string `json:"storageType" parquet:"storageType"`
	Place       string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset      int32  `json:"offset" parquet:"offset,optional"`
	Size        int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	Cardinality int64  `json:"cardinality" parquet:"cardinality"`
}

// identity tells apart two listings of one path with different vectors.
func (a *fileAction) identity() string {
	if a.Vector == nil {
		return a.Path
	}
	return fmt.Sprint(a.Path, " ", a.Vector.Storage, a.Vector.Place, "@", a.Vector.Offset)
}

// DeltaByHint replays the log from the checkpoint that the hint names, or from its start, up to the first gap. Trino does so.
func (f *Folder) DeltaByHint() (Rows, error) {
	checkpoint := -1
	if hint, err := open(f, DeltaFolder+"_last_checkpoint", -1, raw); err == nil {
		var last struct{ Version int }
		if err := json.Unmarshal(hint, &last); err != nil {
			return nil, err
		}
		checkpoint = last.Version
	}
	last := checkpoint
	for f.bodies[commitKey(last+1)] != nil {
		last++
	}
	return f.replay(checkpoint, last)
}

// DeltaByListing replays the log from its newest checkpoint to its newest commit, as the other readers do.
func (f *Folder) DeltaByListing() (Rows, error) { return f.replay(f.listLog(math.MaxInt)) }

// listLog returns the newest checkpoint and the newest version up to some version, or -1 for none.
func (f *Folder) listLog(through int) (checkpoint, last int) {
	checkpoint, last = -1, -1
	for key := range f.bodies {
		name, inLog := strings.CutPrefix(key, DeltaFolder)
		digits, kind, _ := strings.Cut(name, ".")
		if version, err := strconv.Atoi(digits); inLog && err == nil && version <= through {
			last = max(last, version)
			if kind == "checkpoint.parquet" {
				checkpoint = max(checkpoint, version)
			}
		}
	}
	return checkpoint, last
}

func commitKey(version int) string { return fmt.Sprintf("%s%020d.json", DeltaFolder, version) }

func (f *Folder) replay(checkpoint, last int) (Rows, error) {
	if last < 0 {
		return nil, ErrNoTable
	}
	metadata, live, err := f.readLog(checkpoint, last)
	if err != nil {
		return nil, err
	}
	return f.scanDelta(metadata.Schema, live)
}

func (f *Folder) readLog(checkpoint, last int) (metadata deltaMetadata, live map[string]*fileAction, err error) {
	var actions, more []action
	if checkpoint >= 0 {
		actions, err = open(f, fmt.Sprintf("%s%020d.checkpoint.parquet", DeltaFolder, checkpoint), -1, decodeParquet[action])
	}
	for version := checkpoint + 1; err == nil && version <= last; version++ {
		more, err = open(f, commitKey(version), -1, decodeCommit)
		actions = append(slices.Clip(actions), more...)
	}
	live = map[string]*fileAction{}
	for _, a := range actions {
		switch {
		case a.Metadata != nil:
			metadata = *a.Metadata
		case a.Add != nil:
			live[a.Add.identity()] = a.Add
		case a.Remove != nil:
			delete(live, a.Remove.identity())
		}
	}
	return metadata, live, err
}

func decodeCommit(body []byte) (actions []action, _ error) {
	for line := range bytes.Lines(body) {
		var a action
		if err := json.Unmarshal(line, &a); err != nil {
			return nil, err
		}
		actions = append(actions, a)
	}
	return actions, nil
}

func (f *Folder) scanDelta(schemaText string, live map[string]*fileAction) (Rows, error) {
	var schema struct{ Fields []struct{ Name, Type string } }
	if err := json.Unmarshal([]byte(schemaText), &schema); err != nil {
		return nil, fmt.Errorf("the table's schema: %w", err)
	}
	var columns []column
	for _, field := range schema.Fields {
		columns = append(columns, column{name: field.Name, kind: strings.Replace(field.Type, "integer", "int", 1)})
	}
	rows := Rows{}
	for _, identity := range slices.Sorted(maps.Keys(live)) {
		add := live[identity]
		var stats struct{ NumRecords int64 }
		key, keyErr := url.PathUnescape(add.Path)
		deleted, vectorErr := f.deleted(add.Vector)
		err := errors.Join(keyErr, vectorErr, json.Unmarshal([]byte(add.Stats), &stats))
		if err == nil {
			err = f.scan(rows, columns, dataFile{key, add.Size, stats.NumRecords, deleted})
		}
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (f *Folder) deleted(v *vector) (positions []int64, _ error) {
	const uuidText, magic = 20, 1681511377
	if v == nil {
		return nil, nil
	}
	folder, id := v.Place[:len(v.Place)-uuidText], uuid.UUID(decodeZ85(v.Place[len(v.Place)-uuidText:]))
	file, err := open(f, path.Join(folder, "deletion_vector_"+id.String()+".bin"), -1, raw)
	if err != nil {
		return nil, err
	}
	if v.Storage != "u" || int(v.Offset+v.Size)+8 > len(file) {
		return nil, fmt.Errorf("vector %+v is not in its file", v)
	}
	frame := file[v.Offset:]
	data, bitmap := frame[4:][:v.Size], roaring64.New()
	if binary.BigEndian.Uint32(frame) != uint32(v.Size) || binary.LittleEndian.Uint32(data) != magic ||
		binary.BigEndian.Uint32(frame[4+v.Size:]) != crc32.ChecksumIEEE(data) ||
		bitmap.UnmarshalBinary(data[4:]) != nil || bitmap.GetCardinality() != uint64(v.Cardinality) {
		return nil, fmt.Errorf("vector %+v is damaged", v)
	}
	for _, position := range bitmap.ToArray() {
		positions = append(positions, int64(position))
	}
	return positions, nil
}

func decodeZ85(text string) (decoded []byte) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	for group := range slices.Chunk([]byte(text), 5) {
		var word uint32
		for _, c := range group {
			word = 85*word + uint32(strings.IndexByte(digits, c))
		}
		decoded = binary.BigEndian.AppendUint32(decoded, word)
	}
	return decoded
}

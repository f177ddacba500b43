// Package groupfile names and encodes what a file group stores: records, their meta columns, and logs.
// The layout is that of Hudi's table version 8, so that publishing needs no second copy of the rows.
// It does no I/O. Keys are relative to the table's folder.
package groupfile

import (
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const metaFolder = ".hoodie/"

// Java ignores a log whose write token is not three numbers. One token will do,
// because a file's name is only ever created once.
const (
	writeToken = "0-0-0"
	logSuffix  = ".log.1_" + writeToken
	baseSuffix = ".parquet"
)

// FieldName returns a name for a column that Avro and Spark accept, that is not one of
// Hudi's reserved names, and that differs from every Field of s in more than case.
func FieldName(column string, s *schema.Schema) string {
	stem := avroName(column)
	if strings.HasPrefix(strings.ToLower(stem), "_hoodie_") {
		stem = "source" + stem
	}
	taken := make(map[string]bool, len(s.Columns))
	for i := range s.Columns {
		taken[strings.ToLower(s.Columns[i].Field)] = true
	}
	name := stem
	for n := 2; taken[strings.ToLower(name)]; n++ {
		name = stem + "_" + strconv.Itoa(n)
	}
	return name
}

func avroName(text string) string {
	name := strings.Map(func(r rune) rune {
		if alphanumeric(r) {
			return r
		}
		return '_'
	}, text)
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

func alphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// AppendPartitionLevel writes field=value, escaped as Hudi does. An empty value is the null partition.
func AppendPartitionLevel(dst []byte, field string, value []byte) []byte {
	dst = append(append(dst, field...), '=')
	if len(value) == 0 {
		return append(dst, nullPartition...)
	}
	const hex = "0123456789ABCDEF"
	for _, c := range value {
		switch {
		case c < ' ', c == 0x7f, strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0:
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// DataFile identifies a base file or a log file.
type DataFile struct {
	Partition string          `json:"partition,omitempty"`
	FileID    string          `json:"file_id"`
	Instant   lakefmt.Instant `json:"instant"`
	Log       bool            `json:"log,omitempty"`
}

// Name is the file's bare name.
func (f DataFile) Name() string { return string(f.appendName(make([]byte, 0, 128))) }

// Key is the file's place in the table's folder.
func (f DataFile) Key() string { return string(f.appendKey(make([]byte, 0, 256))) }

func (f DataFile) appendKey(dst []byte) []byte {
	if f.Partition != "" {
		dst = append(append(dst, f.Partition...), '/')
	}
	return f.appendName(dst)
}

func (f DataFile) appendName(dst []byte) []byte {
	if f.Log {
		dst = append(append(append(dst, '.'), f.FileID...), '_')
		return append(f.Instant.Append(dst), logSuffix...)
	}
	dst = append(append(dst, f.FileID...), "_"+writeToken+"_"...)
	return append(f.Instant.Append(dst), baseSuffix...)
}

// Sibling is another file of the same file group.
func (f DataFile) Sibling(instant lakefmt.Instant, log bool) DataFile {
	f.Instant, f.Log = instant, log
	return f
}

// ParseDataFile accepts exactly the keys that DataFile.Key gives. No partition lies under .hoodie.
func ParseDataFile(key string) (DataFile, bool) {
	slash := strings.LastIndexByte(key, '/')
	f := DataFile{Partition: key[:max(slash, 0)]}
	stem := strings.TrimSuffix(key[slash+1:], baseSuffix)
	if stem, f.Log = strings.CutPrefix(stem, "."); f.Log {
		stem = strings.TrimSuffix(stem, logSuffix)
	}
	f.FileID, _, _ = strings.Cut(stem, "_")
	f.Instant, _ = parseInstant(stem[strings.LastIndexByte(stem, '_')+1:])
	odd := strings.ContainsFunc(f.FileID, func(r rune) bool { return r != '-' && !alphanumeric(r) })
	if f.FileID == "" || odd || strings.HasPrefix(key, metaFolder) || f.Key() != key {
		return DataFile{}, false
	}
	return f, true
}

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// IsNullLevel reports whether one folder of a partition path stands for a null or empty value.
func IsNullLevel(level string) bool {
	_, value, _ := strings.Cut(level, "=")
	return value == nullPartition
}

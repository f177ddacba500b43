// Package hudiread reads a table as Hudi's own readers do: by listing folders and parsing names.
// It knows nothing of the journal and shares no decoder with the engine. Where Hudi's
// releases differ, it follows the one that is easiest to mislead.
package hudiread

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// Row is the columns that are not null, as name=text in the order of their names, joined by spaces.
type Row string

// Table follows the objects in a table's folder.
type Table struct {
	sizes    map[string]int
	instants map[string]*instant
	files    map[string]*dataFile
	// CopyOnWrite is the type in hoodie.properties. Readers of that type open no log.
	CopyOnWrite bool
	// Closed means that hoodie.properties names no table, so readers refuse it. Switched is the instant in its first line, if it has one.
	Closed   bool
	Switched string
	// levels is how many partition fields it names.
	levels int
}

// instant is a file of the active timeline. Times compare as text, and a pending one has no completion.
type instant struct {
	requested, completed, action string
	metadata
}

// group names a file group.
type group struct{ partition, id string }

type dataFile struct {
	group
	key, instant string
	log          bool
	content
}

// content holds a data file's rows by record key. A delete is the empty Row.
type content struct {
	rows map[string]Row
	// decimals is as in avroSchema, for a log.
	decimals map[string]string
}

var (
	timelineName    = regexp.MustCompile(`^\.hoodie/timeline/(\d{17})(?:_(\d{17}))?\.(\w+)(?:\.requested)?$`)
	baseName        = regexp.MustCompile(`^([\w-]+)_\d+-\d+-\d+_(\d{17})\.parquet$`)
	mergeOnReadName = regexp.MustCompile(`\.log\.|\.deltacommit|\.compaction`)
	logName         = regexp.MustCompile(`^\.([\w-]+)_(\d{17})\.log\.1_\d+-\d+-\d+$`)
)

// New returns an empty folder.
func New() *Table {
	return &Table{sizes: map[string]int{}, instants: map[string]*instant{}, files: map[string]*dataFile{}}
}

// Put adds an object, and fails if Hudi would choke on it.
func (t *Table) Put(key string, body []byte) (err error) {
	t.sizes[key] = len(body)
	if key == ".hoodie/hoodie.properties" {
		t.putProperties(string(body))
	} else if t.CopyOnWrite && mergeOnReadName.MatchString(key) && !strings.Contains(key, "/attic/") {
		err = errors.New("a copy-on-write table has no such file")
	} else if !strings.HasPrefix(key, ".hoodie/") {
		err = t.putDataFile(key, body)
	} else if match := timelineName.FindStringSubmatch(key); match != nil {
		i := &instant{requested: match[1], completed: match[2], action: match[3]}
		t.instants[key], err = i, decodeContainer(body, &i.metadata)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

var switchedLine, partitionLine = regexp.MustCompile(`^#(\d{17})|`), regexp.MustCompile(`hoodie.table.partition.fields=.*`)

func (t *Table) putProperties(text string) {
	t.Closed, t.Switched = !strings.Contains(text, "hoodie.table.name="), switchedLine.FindStringSubmatch(text)[1]
	if !t.Closed {
		fields := partitionLine.FindString(text)
		t.CopyOnWrite, t.levels = strings.Contains(text, "hoodie.table.type=COPY_ON_WRITE\n"), strings.Count(fields, "=")+strings.Count(fields, ",")
	}
}

// checkPartitions fails on a marker whose path Spark cannot parse by the partition fields.
func (t *Table) checkPartitions() error {
	for key := range t.sizes {
		if path.Base(key) == ".hoodie_partition_metadata" && strings.Count(key, "/") != t.levels {
			return fmt.Errorf("%s does not fit %d partition fields", key, t.levels)
		}
	}
	return nil
}

func (t *Table) putDataFile(key string, body []byte) (err error) {
	folder, name := path.Split(key)
	f, pattern := &dataFile{key: key, log: strings.HasPrefix(name, ".")}, baseName
	if f.log {
		pattern = logName
	}
	match := pattern.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	f.group, f.instant = group{strings.TrimSuffix(folder, "/"), match[1]}, match[2]
	t.files[key] = f
	if f.log {
		f.content, err = decodeLog(body, f.instant)
	} else {
		f.rows, err = decodeBase(body)
	}
	return err
}

// Remove forgets an object.
func (t *Table) Remove(key string) {
	delete(t.sizes, key)
	delete(t.instants, key)
	delete(t.files, key)
}

func (t *Table) has(key string) bool {
	_, ok := t.sizes[key]
	return ok
}

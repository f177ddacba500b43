package ingest_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/read/render"
)

// TestLogs plays the histories that testdata/logs/README.md describes. Pass -rewrite to update them.
// Each must end the same in one request and in one for each record, and a second delivery must change nothing.
func TestLogs(t *testing.T) {
	datadriven.Walk(t, "testdata/logs", func(t *testing.T, path string) {
		if !strings.HasSuffix(path, ".txt") {
			return
		}
		datadriven.RunTest(t, path, func(t *testing.T, step *datadriven.TestData) string {
			records, settings := writeHistory(step.Input), "tables: {t: {topics: ['*']}}"
			if step.HasArg("keyed") {
				settings = "tables: {t: {topics: ['*'], key: [id]}}"
			}
			if step.HasArg("keyless") {
				settings = "tables: {t: {topics: ['*'], keyless: true}}"
			}
			sizes := []int{1, len(records)}
			if step.HasArg("singly") {
				sizes = sizes[:1]
			} else if step.HasArg("whole") {
				sizes = sizes[1:]
			}
			var outcomes []string
			for _, size := range sizes {
				f := newFixture(t, settings+"\n", ingest.Options{})
				f.postInBatches(records, size)
				outcomes = append(outcomes, f.outcome())
				f.upkeep("t")
				f.restart(settings + "\n")
				if again := f.postInBatches(records, size); len(again.Commits) > 0 && !step.HasArg("once") {
					t.Errorf("%s: a second delivery in batches of %d commits %+v", step.Pos, size, again.Commits)
				}
			}
			if last := outcomes[len(outcomes)-1]; last != outcomes[0] {
				t.Errorf("%s: one request gives\n%s", step.Pos, last)
			}
			return outcomes[0]
		})
	})
}

// outcome describes table t: its rows, the operations of its feed, and its notices, with ! before an urgent one.
func (f *fixture) outcome() string {
	var ops, notices []string
	for line := range bytes.Lines(f.feed("t", render.Native, false)) {
		var change struct{ Op string }
		f.check(json.Unmarshal(line, &change))
		ops = append(ops, change.Op)
	}
	for _, n := range f.view("t").Status().Notices {
		notices = append(notices, map[bool]string{true: "!"}[n.Urgent]+n.Code)
	}
	slices.Sort(notices)
	return fmt.Sprintf("rows: %s\nfeed: %s\nnotices: %v", cmp.Or(strings.Join(f.rows("t"), " "), "none"), strings.Join(ops, ""), notices)
}

// sourcePresets are the members that each connector always has.
var sourcePresets = map[string]string{
	"pg":     "connector=postgresql name=farm db=barn schema=public table=hens",
	"mysql":  "connector=mysql name=farm db=barn table=hens server_id=1 row=0",
	"mssql":  "connector=sqlserver name=farm db=Barn schema=dbo table=Hens",
	"oracle": "connector=oracle name=farm db=PDB schema=BARN table=HENS",
	"bare":   "",
}

// writeHistory turns a script into Kafka records.
func writeHistory(script string) (records [][]byte) {
	standing, offsets := map[string]string{}, map[string]int{}
	for line := range strings.Lines(script) {
		words := strings.Fields(line)
		if preset, ok := sourcePresets[words[0]]; ok {
			standing, words = map[string]string{"topic": "hens", "partition": "0"}, slices.Concat([]string{"with"}, strings.Fields(preset), words[1:])
		}
		members := maps.Clone(standing)
		words = slices.DeleteFunc(words, func(word string) bool {
			name, value, ok := strings.Cut(word, "=")
			if ok {
				members[name] = value
			}
			return ok
		})
		if words[0] == "with" {
			standing = members
			continue
		}
		stream := members["topic"] + "/" + members["partition"]
		if offset, err := strconv.Atoi(members["offset"]); err == nil {
			offsets[stream] = offset
		}
		members["offset"], offsets[stream] = strconv.Itoa(offsets[stream]), offsets[stream]+1
		record, _ := json.Marshal(writeRecord(append(words, "", ""), members))
		records = append(records, append(record, '\n'))
	}
	return records
}

func writeRecord(words []string, members map[string]string) map[string]any {
	const epoch = 1_750_000_000_000
	op, id := words[0], json.Number(words[1])
	key, source := map[string]any{"id": id}, map[string]any{}
	record := map[string]any{"key": key}
	envelope := map[string]any{"op": op, "source": source}
	for name, text := range members {
		var value any = text
		if _, err := strconv.Atoi(text); err == nil && !strings.HasSuffix(name, "scn") && name != "sequence" {
			value = json.Number(text)
		}
		seconds, _ := strconv.Atoi(text)
		switch name {
		case "topic", "partition", "offset", "topic_id":
			record[name] = value
		case "sent":
			record["timestamp"] = epoch + 1000*seconds
		case "t":
			source["ts_ms"] = epoch + 1000*seconds
		case "read":
			envelope["ts_ms"] = epoch + 1000*seconds
		case "was":
			envelope["before"] = map[string]any{"id": id, "v": text}
		case "at":
			file, pos, _ := strings.Cut(text, ":")
			source["file"], source["pos"] = "binlog."+file, json.Number(pos)
		case "after":
			source["sequence"] = fmt.Sprintf(`["%s","%s"]`, text, members["lsn"])
		case "__dbz__physicalTableIdentifier", "shard_id":
			key[name] = text
		default:
			source[name] = value
		}
	}
	row := map[string]any{"id": id, "v": words[2]}
	switch op {
	case "x":
		record["value"] = nil
	case "put", "drop":
		for name, value := range source {
			row["__source_"+name] = value
		}
		row["__deleted"], record["value"] = strconv.FormatBool(op == "drop"), row
	case "t":
		record["key"], record["value"] = nil, envelope
	case "d":
		record["value"], envelope["before"] = envelope, row
	default:
		record["value"], envelope["after"] = envelope, row
	}
	return record
}

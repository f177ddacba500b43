package ingest_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// TestScenarios runs the scripts that testdata/scenarios/README.md describes. Pass -rewrite to update them.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		if !strings.HasSuffix(path, ".txt") {
			return
		}
		s := script{shapes: map[string]string{}}
		datadriven.RunTest(t, path, func(t *testing.T, step *datadriven.TestData) string {
			s.args, s.out = map[string]string{}, nil
			for _, arg := range step.CmdArgs {
				s.args[arg.Key] = cmp.Or(strings.Join(arg.Vals, ","), "true")
			}
			s.run(t, step.Cmd, step.Input)
			return strings.Join(s.out, "\n")
		})
	})
}

type script struct {
	*fixture
	shapes map[string]string
	offset int64
	args   map[string]string
	out    []string
}

func (s *script) printf(format string, args ...any) {
	s.out = append(s.out, fmt.Sprintf(format, args...))
}

func (s *script) run(t *testing.T, command, input string) {
	table := cmp.Or(s.args["table"], "t")
	switch command {
	case "lake":
		s.fixture, s.offset = newFixture(t, input+"\n", ingest.Options{}), 0
	case "restart":
		s.restart(input + "\n")
	case "shape":
		s.shapes[s.args["name"]] = connectFields(input)
	case "send":
		for request := range strings.SplitSeq(input, "\n|\n") {
			s.printAnswer(s.send(table, request))
		}
	case "replay":
		replayed, err := s.Replay(t.Context(), table, nil)
		s.printAnswer(replayed.Answer, err)
	case "finish":
		reports, err := s.table(table).FinishSnapshots(t.Context(), lakefmt.FinishOptions{DryRun: s.args["dry"] != "", Force: s.args["force"] != ""})
		s.check(err)
		s.printf("repeated snapshots: %d", len(reports))
		for _, r := range reports {
			s.printf("  lacks %v of %d rows, removed %d", r.Keys, r.Rows, r.Removed)
			for _, reason := range append(r.Obstacles, r.Doubts...) {
				s.printf("  %s", reason)
			}
		}
	case "upkeep":
		s.upkeep(table)
	case "show":
		for _, part := range []string{"tables", "schema", "rows", "changes", "net", "letters", "notices", "verify"} {
			if s.args[part] != "" {
				s.printf("%s:", part)
				s.show(table, part)
			}
		}
	default:
		t.Fatalf("unknown command %s", command)
	}
}

func (s *script) send(table, input string) (ingest.Answer, error) {
	req := ingest.Request{Table: table, Op: s.args["op"], Input: s.args["input"], IdempotencyKey: s.args["idem"], Acknowledged: s.args["acked"] != ""}
	if s.args["route"] != "" {
		req.Table = ""
	}
	if s.args["offset"] != "" {
		_, _ = fmt.Sscan(s.args["offset"], &s.offset)
		delete(s.args, "offset")
	}
	var (
		body    []byte
		records []ingest.Record
	)
	var partition int32
	_, _ = fmt.Sscan(s.args["partition"], &partition)
	rowsLeft := strings.Count(input, "r@")
	for line := range strings.Lines(strings.ReplaceAll(input, "§", debezium.DefaultPlaceholder)) {
		key, value := s.expand(strings.TrimSpace(line))
		rowsLeft -= strings.Count(line, "r@")
		if kind := s.args["snapshot"]; kind == "incremental" || kind == "whole" && rowsLeft == 0 {
			value = strings.Replace(value, `"snapshot":"true"`, `"snapshot":"`+strings.Replace(kind, "whole", "last", 1)+`"`, 1)
		}
		body = append(append(body, value...), '\n')
		records = append(records, ingest.Record{Topic: s.args["topic"], Partition: partition, Offset: s.offset, Key: []byte(key), Value: []byte(value)})
		s.offset++
	}
	if s.args["topic"] != "" {
		return s.Records(s.Context(), req, records)
	}
	return s.post(req, body)
}

var shorthand = regexp.MustCompile(`^(?:(\w+)/)?([crudtx])(?:@(?:(\d+):)?(\d+))?(?: from (\w+))?(?: (\{.*\}) ->)?(?: (\{.*\}))?$`)

// expand writes out an event that is given in shorthand. Any other line is a value, or "KEY => VALUE".
func (s *script) expand(line string) (key, value string) {
	m := shorthand.FindStringSubmatch(line)
	if m == nil {
		if key, value, ok := strings.Cut(line, " => "); ok {
			return key, value
		}
		return "", line
	}
	shape, op, file, position, table, before, after := m[1], m[2], m[3], cmp.Or(m[4], "null"), cmp.Or(m[5], "t"), m[6], m[7]
	var row map[string]json.RawMessage
	if json.Unmarshal([]byte(after), &row) == nil && row["id"] != nil {
		key = fmt.Sprintf(`{"id":%s}`, row["id"])
	}
	switch op {
	case "x":
		return after, "null"
	case "d":
		before, after = after, ""
	}
	source := `"connector":"postgresql","schema":"public","lsn":` + position
	if file != "" {
		source = fmt.Sprintf(`"connector":"mysql","file":"binlog.%06s","pos":%s,"row":0`, file, position)
	}
	value = fmt.Sprintf(`{"before":%s,"after":%s,"source":{"name":"shop","db":"app","table":%q,"ts_ms":1700000%03s000,"snapshot":"%v",%s},"op":%q}`,
		cmp.Or(before, "null"), cmp.Or(after, "null"), table, s.args["time"], op == "r", source, op)
	if shape != "" {
		value = fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[%s]},{"field":"op","type":"string"}]},"payload":%s}`,
			s.shapes[shape], value)
	}
	return key, value
}

var decimalShorthand = regexp.MustCompile(`decimal\((\d+),(-?\d+)\)`)

// connectFields reads lines of a name, a type and any more members, in JSON.
func connectFields(lines string) string {
	var fields []string
	for line := range strings.Lines(lines) {
		line = decimalShorthand.ReplaceAllString(strings.TrimSpace(line),
			`bytes "name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"$2","connect.decimal.precision":"$1"}`)
		words := append(strings.SplitN(line, " ", 3), `"version":1`)
		fields = append(fields, fmt.Sprintf(`{"field":%q,"type":%q,%s,"optional":true}`, words[0], words[1], words[2]))
	}
	return strings.Join(fields, ",")
}

func (s *script) printAnswer(answer ingest.Answer, err error) {
	var parts []string
	for _, c := range answer.Commits {
		parts = append(parts, fmt.Sprintf("%s +%d ~%d -%d", c.Table, c.Inserted, c.Updated, c.Deleted))
	}
	if len(answer.Skipped) > 0 {
		parts = append(parts, "skipped "+strings.Trim(strings.TrimPrefix(fmt.Sprint(answer.Skipped), "map"), "[]"))
	}
	if answer.DeadLettered > 0 {
		parts = append(parts, fmt.Sprint(answer.DeadLettered, " set aside"))
	}
	if answer.Waiting > 0 {
		parts = append(parts, fmt.Sprint(answer.Waiting, " waiting"))
	}
	if err != nil {
		var words []string
		for _, kind := range []error{lakefmt.ErrInvalid, lakefmt.ErrConflict, lakefmt.ErrTooLarge, lakefmt.ErrNoTable, ingest.ErrSetting} {
			if errors.Is(err, kind) {
				words = append(words, fmt.Sprintf("[%v]", kind))
			}
		}
		parts = append(parts, strings.Join(append(words, err.Error()), " "))
	}
	s.printf("%s", cmp.Or(strings.Join(parts, "; "), "nothing"))
}

func (s *script) show(table, part string) {
	switch part {
	case "tables":
		for _, name := range s.tables() {
			config := s.view(name).Config()
			s.printf("  %s key %v from %q, rows: %d", name, config.Key, config.Source, len(s.rows(name)))
		}
	case "schema":
		for _, column := range s.view(table).Schema().Columns {
			s.printf("  %s %s%s", column.Name, column.Type, map[bool]string{true: " (dropped)"}[column.Dropped])
		}
	case "rows":
		for _, row := range s.rows(table) {
			s.printf("  %s", row)
		}
	case "letters":
		for letter, err := range s.view(table).DeadLetters(s.Context()) {
			s.check(err)
			s.printf("  %s: %s", letter.Place, letter.Reason)
		}
	case "verify":
		verdict, err := s.table(table).Verify(s.Context())
		s.check(err)
		s.printf("  %d rows, problems: %v", verdict.Rows, verdict.Problems)
	case "notices":
		for _, notice := range s.view(table).Status().Notices {
			s.printf("  %s: %s", notice.Code, notice.Message)
		}
	default:
		for line := range strings.Lines(string(s.feed(table, render.Native, part == "net"))) {
			var change struct {
				Op            string
				Before, After json.RawMessage
			}
			s.check(json.Unmarshal([]byte(line), &change))
			s.printf("  %s %s -> %s", change.Op, change.Before, change.After)
		}
	}
}

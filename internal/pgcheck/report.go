package pgcheck

import (
	"strings"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Outcome sums up a table's report.
type Outcome string

// The outcomes.
const (
	Equal    Outcome = "equal"
	Differs  Outcome = "differs"
	Repaired Outcome = "repaired"
	// Behind means that all of the differences may be changes which have yet to arrive.
	Behind Outcome = "behind"
	Failed Outcome = "failed"
	// The rest have not been compared.
	Copying        Outcome = "copying"
	OnlyInLake     Outcome = "only-in-lake"
	OnlyInDatabase Outcome = "only-in-database"
)

// Report is what a check found in one table.
type Report struct {
	Table   string  `json:"table,omitempty"`
	Source  string  `json:"source_table,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Rows counts those that were read from the database.
	Rows int64 `json:"rows"`
	// Missing, Extra and Changed count the rows that the lake lacks, has too many of, and has otherwise. Of those, MaybeLag may have changes on their way.
	Missing  int64 `json:"missing"`
	Extra    int64 `json:"extra"`
	Changed  int64 `json:"changed"`
	MaybeLag int64 `json:"maybe_lag"`
	Repaired int64 `json:"repaired"`
	// Busy counts the rows that changed too often to be judged.
	Busy        int64        `json:"busy"`
	Differences []Difference `json:"differences,omitempty"`
	Uncompared  []Uncompared `json:"uncompared,omitempty"`
	// Note explains the outcome, and Refusal why some rows were not repaired.
	Note    string `json:"note,omitempty"`
	Refusal string `json:"refusal,omitempty"`
}

// Difference is a row that differs, or in a table with no key some equal rows.
type Difference struct {
	// Kind is missing, extra or changed.
	Kind string `json:"kind"`
	// Row has the key's columns, or all if there is no key.
	Row      string     `json:"row"`
	Count    int64      `json:"count"`
	Columns  []Mismatch `json:"columns,omitempty"`
	MaybeLag bool       `json:"maybe_lag,omitempty"`
}

// Mismatch is a column's two values, each as JSON that may be cut short.
type Mismatch struct {
	Name     string `json:"name"`
	Lake     string `json:"lake"`
	Database string `json:"database"`
}

// Uncompared is a column that the check says nothing about.
type Uncompared struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
}

// Differing counts the rows that were found to differ, whether or not they have been repaired.
func (r *Report) Differing() int64 { return r.Missing + r.Extra + r.Changed }

func (r *Report) conclude(repairing bool) {
	switch {
	case r.Differing() == 0 && r.Repaired == 0:
		r.Outcome = Equal
	case r.Differing() == r.MaybeLag && r.MaybeLag > 0:
		r.Outcome = Behind
	case repairing && r.Refusal == "":
		r.Outcome = Repaired
	default:
		r.Outcome = Differs
	}
}

// record counts a difference, and lists the first few.
func (t *table) record(s *suspect, rows bothRows) {
	r, d := t.report, Difference{Count: s.rows(), MaybeLag: s.maybeLag}
	switch {
	case s.source.count > s.lake.count:
		d.Kind, r.Missing = "missing", r.Missing+d.Count
	case s.source.count < s.lake.count:
		d.Kind, r.Extra = "extra", r.Extra+d.Count
	default:
		d.Kind, r.Changed = "changed", r.Changed+d.Count
	}
	if s.maybeLag {
		r.MaybeLag += d.Count
	}
	if len(r.Differences) >= t.Show {
		return
	}
	source, lake := rows.source, rows.lake
	var names []string
	for i := range t.columns {
		c := &t.columns[i]
		switch {
		case i >= t.keyed && t.keyed > 0:
		case lake != nil:
			names = append(names, c.name+"="+show(&c.lake, lake[c.lakeAt]))
		default:
			names = append(names, c.name+"="+show(&c.source, source[c.sourceAt]))
		}
		if d.Kind == "changed" && !c.agrees(source[c.sourceAt], lake[c.lakeAt]) {
			d.Columns = append(d.Columns, Mismatch{c.name, show(&c.lake, lake[c.lakeAt]), show(&c.source, source[c.sourceAt])})
		}
	}
	d.Row = strings.Join(names, ", ")
	r.Differences = append(r.Differences, d)
}

func show(t *schema.Type, v schema.Value) string {
	const longest = 200
	text := render.AppendValue(nil, t, v)
	if len(text) > longest {
		return strings.ToValidUTF8(string(text[:longest]), "") + "…"
	}
	return string(text)
}

package tables

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

type config = lakefmt.Config

// A setting reads its value and returns the change that it makes.
type setting func(*yaml.Node) (func(*config), error)

var settings = map[string]setting{
	"key":                    key,
	"keyless":                keyless,
	"partition":              field(partition, func(c *config) *[]lakefmt.PartitionField { return &c.Partition }),
	"type":                   field(choice, func(c *config) *lakefmt.TableType { return &c.Type }),
	"cluster_by":             field(names, func(c *config) *[]string { return &c.ClusterBy }),
	"precombine":             field(word[string], func(c *config) *string { return &c.Precombine }),
	"columns":                columns,
	"mask":                   mask,
	"cdc":                    field(choice, func(c *config) *lakefmt.LoggingMode { return &c.Logging }),
	"schema":                 field(choice, func(c *config) *lakefmt.SchemaPolicy { return &c.Schema }),
	"on_bad_record":          field(choice, func(c *config) *lakefmt.BadRecords { return &c.OnBadRecord }),
	"restore_gap":            field(duration, func(c *config) *time.Duration { return &c.RestoreGap }),
	"max_wait":               field(duration, func(c *config) *time.Duration { return &c.MaxWait }),
	"retain.changes":         field(duration, func(c *config) *time.Duration { return &c.Retain.Changes }),
	"retain.snapshots":       field(duration, func(c *config) *time.Duration { return &c.Retain.Snapshots }),
	"retain.timeline":        field(duration, func(c *config) *time.Duration { return &c.Retain.Timeline }),
	"compact.max_logs":       field(count, func(c *config) *int { return &c.Compact.MaxLogs }),
	"compact.max_log_share":  field(share, func(c *config) *float64 { return &c.Compact.MaxLogShare }),
	"compact.max_log_age":    field(duration, func(c *config) *time.Duration { return &c.Compact.MaxLogAge }),
	"compact.group_size":     field(size, func(c *config) *int64 { return &c.Compact.GroupSize }),
	"compact.quiet_for":      field(duration, func(c *config) *time.Duration { return &c.Compact.QuietFor }),
	"compact.max_index_runs": field(count, func(c *config) *int { return &c.Compact.MaxIndexRuns }),
	"compact.pack_after":     field(duration, func(c *config) *time.Duration { return &c.Compact.PackAfter }),
	"compact.pack_commits":   field(count, func(c *config) *int { return &c.Compact.PackCommits }),
	"clean.expired_share":    field(share, func(c *config) *float64 { return &c.Clean.ExpiredShare }),
	"clean.max_delay":        field(duration, func(c *config) *time.Duration { return &c.Clean.MaxDelay }),
	"clean.archive_batch":    field(count, func(c *config) *int { return &c.Clean.ArchiveBatch }),
	"publish.every":          field(interval, func(c *config) **time.Duration { return &c.Publish.Every }),
	"publish.formats":        field(formats, func(c *config) *[]lakefmt.Format { return &c.Publish.Formats }),
	"publish.delta_feed":     field(toggle, func(c *config) **bool { return &c.Publish.DeltaFeed }),
}

func field[T any](read func(*yaml.Node) (T, error), locate func(*config) *T) setting {
	return func(node *yaml.Node) (func(*config), error) {
		value, err := read(node)
		return func(c *config) { *locate(c) = value }, err
	}
}

// namesBelow lists the settings and groups whose paths start with prefix.
func namesBelow(prefix string) []string {
	names := map[string]bool{}
	for path := range settings {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			name, _, _ := strings.Cut(rest, ".")
			names[name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// reader returns a function that adds the settings below prefix to e.
func (e *edits) reader(prefix string) func(string, *yaml.Node) error {
	return func(name string, value *yaml.Node) error {
		path := prefix + name
		if read, ok := settings[path]; ok {
			if isNull(value) {
				return nil
			}
			edit, err := read(value)
			if err != nil {
				return fmt.Errorf("setting %s: %w", path, err)
			}
			*e = append(*e, edit)
			return nil
		}
		if below := namesBelow(path + "."); len(below) > 0 {
			if value.Kind != yaml.MappingNode && !isNull(value) {
				return fmt.Errorf("setting %s is a group: give it %s", path, strings.Join(below, ", "))
			}
			return eachMember(value, e.reader(path+"."))
		}
		if path == "topics" {
			return errors.New("setting topics belongs to one table, not to defaults")
		}
		known := namesBelow(prefix)
		if prefix == "" {
			known = append(known, "topics")
		}
		return fmt.Errorf("unknown setting %q%s: use one of %s", path, nearmatch.Hint(name, known), strings.Join(known, ", "))
	}
}

func word[T ~string](node *yaml.Node) (T, error) {
	node = resolve(node)
	if node.Kind != yaml.ScalarNode {
		return "", errors.New("expected one value")
	}
	return T(strings.TrimSpace(node.Value)), nil
}

// choice ignores case, since Hudi's own settings are written in capitals.
func choice[T ~string](node *yaml.Node) (T, error) {
	text, err := word[string](node)
	return T(strings.ToLower(text)), err
}

// list reads a sequence, or one value with commas in it.
func list(node *yaml.Node) ([]string, error) {
	if node.Kind != yaml.SequenceNode {
		text, err := word[string](node)
		items := strings.Split(text, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		return items, err
	}
	items := make([]string, len(node.Content))
	for i, item := range node.Content {
		var err error
		if items[i], err = word[string](item); err != nil {
			return nil, errors.New("expected a list of names")
		}
	}
	return items, nil
}

// names is a list that may be empty.
func names(node *yaml.Node) ([]string, error) {
	items, err := list(node)
	if len(items) == 0 || len(items) == 1 && items[0] == "" {
		return nil, err
	}
	return items, err
}

func partition(node *yaml.Node) ([]lakefmt.PartitionField, error) {
	items, err := list(node)
	if err != nil {
		return nil, err
	}
	var fields []lakefmt.PartitionField
	for _, item := range items {
		f, err := lakefmt.ParsePartitionField(item)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

var daysOrWeeks = regexp.MustCompile(`[\d.]+[dw]`)

func duration(node *yaml.Node) (time.Duration, error) {
	text := daysOrWeeks.ReplaceAllStringFunc(strings.ReplaceAll(node.Value, " ", ""), func(span string) string {
		n, err := strconv.ParseFloat(span[:len(span)-1], 64)
		if err != nil {
			return span
		}
		if strings.HasSuffix(span, "w") {
			n *= 7
		}
		return strconv.FormatFloat(24*n, 'f', -1, 64) + "h"
	})
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration under 290 years: write one such as 90s, 30m, 24h or 7d", node.Value)
	}
	return d, nil
}

func count(node *yaml.Node) (int, error) {
	n, err := strconv.Atoi(node.Value)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number", node.Value)
	}
	return n, nil
}

func share(node *yaml.Node) (float64, error) {
	text, percent := strings.CutSuffix(node.Value, "%")
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(f, 0) {
		return 0, fmt.Errorf("%q is not a share: write one such as 0.5 or 50%%", node.Value)
	}
	if percent {
		f /= 100
	}
	return f, nil
}

func size(node *yaml.Node) (int64, error) {
	n, err := humanize.ParseBytes(node.Value)
	if err != nil || n > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size: write one such as 32MiB", node.Value)
	}
	return int64(n), nil
}

func columns(node *yaml.Node) (func(*config), error) {
	declared := map[string]lakefmt.Declaration{}
	err := eachMember(node, func(column string, value *yaml.Node) error {
		d, err := declaration(value)
		if err != nil {
			return fmt.Errorf("setting columns.%s: %w", column, err)
		}
		declared[column] = d
		return nil
	})
	return declare(declared), err
}

func declare(declared map[string]lakefmt.Declaration) func(*config) {
	return func(c *config) {
		if c.Columns == nil && len(declared) > 0 {
			c.Columns = map[string]lakefmt.Declaration{}
		}
		maps.Copy(c.Columns, declared)
	}
}

func declaration(node *yaml.Node) (d lakefmt.Declaration, err error) {
	if node.Kind != yaml.MappingNode {
		d.Type, err = word[string](node)
	} else {
		err = eachMember(node, func(name string, value *yaml.Node) (err error) {
			switch name {
			case "type":
				d.Type, err = word[string](value)
			case "encoding":
				d.Encoding, err = word[string](value)
			default:
				err = fmt.Errorf("unknown setting %q%s: a column has type and encoding", name, nearmatch.Hint(name, []string{"type", "encoding"}))
			}
			return err
		})
	}
	if strings.Count(d.Type, "(") > strings.Count(d.Type, ")") {
		return d, errors.New(`inside {…} a type with a comma needs quotes, as in "decimal(12,2)"`)
	}
	if err == nil {
		_, err = codec.Declared(d)
	}
	return d, err
}

func (o Override) edits() (edits, error) {
	var e edits
	if o.Keyless {
		e = append(e, dropKey)
	}
	for _, given := range [][2]string{{"key", o.Key}, {"partition", o.Partition}, {"precombine", o.Precombine}} {
		if strings.TrimSpace(given[1]) == "" {
			continue
		}
		if err := e.reader("")(given[0], &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: given[1]}); err != nil {
			return nil, err
		}
	}
	declared := map[string]lakefmt.Declaration{}
	for _, line := range o.Columns {
		var d lakefmt.Declaration
		name, rest, _ := strings.Cut(line, "=")
		d.Type, d.Encoding, _ = strings.Cut(rest, ":")
		if _, err := codec.Declared(d); err != nil {
			return nil, fmt.Errorf("column %q must be NAME=TYPE or NAME=TYPE:ENCODING: %w", line, err)
		}
		declared[strings.TrimSpace(name)] = d
	}
	return append(e, declare(declared)), nil
}

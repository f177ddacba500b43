package tables

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Difference is a setting with two values, each written as in the tables file.
type Difference struct {
	Setting string `json:"setting"`
	From    string `json:"from"`
	To      string `json:"to"`
}

// Compare lists the settings that differ, by name.
func Compare(from, to *lakefmt.Config) []Difference {
	before, after := map[string]string{}, map[string]string{}
	flatten(before, "", reflect.ValueOf(*from))
	flatten(after, "", reflect.ValueOf(*to))
	all := maps.Clone(before)
	maps.Copy(all, after)
	differences := []Difference{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if before[name] != after[name] {
			differences = append(differences, Difference{name, cmp.Or(before[name], "none"), cmp.Or(after[name], "none")})
		}
	}
	return differences
}

// flatten walks the fields, whose JSON names are those of the settings, so that none can be forgotten.
func flatten(texts map[string]string, prefix string, group reflect.Value) {
	for field, value := range group.Fields() {
		name, _, _ := strings.Cut(prefix+field.Tag.Get("json"), ",")
		switch v := value.Interface().(type) {
		case lakefmt.Retention, lakefmt.CompactPolicy, lakefmt.CleanPolicy, lakefmt.PublishPolicy:
			flatten(texts, name+".", value)
		case map[string]lakefmt.Declaration:
			for column, declared := range v {
				texts[name+"."+column] = strings.TrimSuffix(declared.Type+":"+declared.Encoding, ":")
			}
		case lakefmt.Masks:
			for column, mask := range v {
				texts[name+"."+column] = strings.Replace(string(mask), "none", "none (on purpose)", 1)
			}
		case lakefmt.TableType:
			texts[name] = string(cmp.Or(v, lakefmt.MergeOnRead))
		case time.Duration:
			texts[name] = durationText(v)
		case *time.Duration:
			if v != nil {
				texts[name] = durationText(*v)
			}
		case *bool:
			texts[name] = fmt.Sprint(v != nil && *v)
		case int64:
			texts[name] = humanize.IBytes(uint64(v))
			if v%(1<<20) != 0 || v >= 1<<30 {
				texts[name] = fmt.Sprint(v) // the short form would round
			}
		default:
			texts[name] = fmt.Sprint(v)
		}
	}
}

func durationText(d time.Duration) string {
	const day = 24 * time.Hour
	if d > day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

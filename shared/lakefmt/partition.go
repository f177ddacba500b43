package lakefmt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// PartitionField is one level of partition folders.
type PartitionField struct {
	// Name is the column whose value names the folder. With a Transform it is a
	// column of its own, because Spark takes partition values from the path.
	Name string `json:"name"`
	// Transform derives it from the date or timestamp in Source.
	Transform Transform `json:"transform,omitempty"`
	Source    string    `json:"source,omitempty"`
}

// Transform cuts a date or timestamp down, in UTC.
type Transform string

// The transforms. Year gives an int and Day a date; Month and Hour give strings
// such as 2026-12 and 2026-12-01-07.
const (
	Year  Transform = "year"
	Month Transform = "month"
	Day   Transform = "day"
	Hour  Transform = "hour"
)

var transformSyntax = regexp.MustCompile(`(?i)^(year|month|day|hour)\s*\(\s*([^()]*[^()\s])\s*\)(?:\s+as\s+(\S+))?$`)

// ParsePartitionField reads a column name, or a form such as "day(updated_at) as order_date".
// Without "as" that column would be named updated_at_day.
func ParsePartitionField(text string) (PartitionField, error) {
	text = strings.TrimSpace(text)
	match := transformSyntax.FindStringSubmatch(text)
	if match == nil {
		if text == "" || strings.ContainsAny(text, "()") {
			return PartitionField{}, Errorf(ErrInvalid,
				"partition %q: name a column, or write year, month, day or hour of one, such as day(updated_at) as order_date", text)
		}
		return PartitionField{Name: text}, nil
	}
	field := PartitionField{Name: match[3], Transform: Transform(strings.ToLower(match[1])), Source: match[2]}
	if field.Name == "" {
		field.Name = field.Source + "_" + string(field.Transform)
	}
	if field.Name == field.Source {
		return PartitionField{}, Errorf(ErrInvalid, "partition %q: the derived column needs a name of its own", text)
	}
	return field, nil
}

func (f PartitionField) String() string {
	if f.Transform == "" {
		return f.Name
	}
	return fmt.Sprintf("%s(%s) as %s", f.Transform, f.Source, f.Name)
}

// Known reports whether t is one of the transforms.
func (t Transform) Known() bool { return t == Year || t == Month || t == Day || t == Hour }

// maxPartitionName leaves room for "=" and a value in the 255 bytes of a folder's name.
const maxPartitionName = 253

func (f PartitionField) validate(key []string) error {
	var remedy string
	switch {
	case utf8.RuneCountInString(f.Name) > maxPartitionName:
		remedy = fmt.Sprintf("a folder is named after the column, so choose one with a name of at most %d characters", maxPartitionName)
	case f.Transform == "" && f.Source == "":
		return nil
	case f.Transform == "":
		remedy = fmt.Sprintf("it has source %q and no transform, so give one or leave the source out", f.Source)
	case !f.Transform.Known():
		remedy = "use the transform year, month, day or hour"
	case f.Source == "":
		remedy = "name the date or timestamp column that it is derived from"
	case f.Source == f.Name:
		remedy = "the derived column needs a name of its own"
	case slices.Contains(key, f.Name):
		remedy = "a derived column cannot be in the key, so give it another name"
	default:
		return nil
	}
	return Errorf(ErrInvalid, "setting partition has %.300q: %s", f.String(), remedy)
}

package debezium

import (
	"bytes"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Avro's JSON encoding, which its console consumer prints, wraps each nullable value in an object that names its type.
var errUnions = Unreadable(`Avro printed as JSON, with values wrapped in unions as in {"string":"a"}`,
	"send the topic's bytes with cdclake connect; if the columns do hold such JSON, declare them as json in the setting columns")

// onlyMember returns the member of an object that has exactly one.
func onlyMember(v jsontape.Value) (only jsontape.Value, ok bool) {
	if v.Kind() != jsontape.Object {
		return only, false
	}
	for member := range v.All() {
		if ok {
			return only, false
		}
		only, ok = member, true
	}
	return only, ok
}

// isWrappedRecord recognises a struct in a union, as in {"shop.public.orders.Value":{"id":1}}.
func isWrappedRecord(v jsontape.Value) bool {
	record, ok := onlyMember(v)
	return ok && record.Kind() == jsontape.Object &&
		(string(record.Name()) == "Value" || bytes.HasSuffix(record.Name(), []byte(".Value")) || bytes.HasPrefix(record.Name(), []byte("io.debezium.")))
}

func isUnion(v jsontape.Value) bool {
	branch, ok := onlyMember(v)
	if !ok {
		return false
	}
	switch string(branch.Name()) {
	case "string", "bytes":
		return branch.Kind() == jsontape.String
	case "int", "long", "float", "double":
		return branch.Kind() == jsontape.Number
	case "boolean":
		return branch.Kind() == jsontape.Bool
	case "array":
		return branch.Kind() == jsontape.Array
	}
	return isWrappedRecord(v)
}

// refuseUnions looks at a row with no schema that does not fit the types known so far. A column that is json already takes any value.
func (b *Builder) refuseUnions(l *layout, m *Message) error {
	if m.form == plain || m.fromFeed {
		return nil
	}
	for i, v := range b.values {
		if l.fields[i].codec.Type.Kind != schema.Object && isUnion(v) {
			return errUnions
		}
	}
	return nil
}

package debezium

import (
	"bytes"

	"github.com/cdclake/cdclake/internal/jsontape"
)

// routedFrom is the field that ByLogicalTableRouter adds to a key. It holds the default topic.
const routedFrom = "__dbz__physicalTableIdentifier"

// Origin says which source table a message is from. Either part may be empty.
type Origin struct {
	// Topic is the table's default topic, such as shop.public.orders.
	Topic []byte
	// Table is its name in the database, such as app.public.orders.
	Table []byte
}

// origins spells the origins of messages, once for each run of them from one table.
type origins struct {
	// raw holds the members that last was spelled from.
	raw  [4][]byte
	last Origin
}

func (c *origins) of(m *Message, value *connectSchema) (o Origin) {
	s := &m.source
	if s.table.Kind() == jsontape.String {
		if o = c.spell(s); s.name.Kind() == jsontape.String {
			return o
		}
	}
	for _, named := range []*connectSchema{value, m.key.schema} {
		if named != nil && named.topic != nil {
			o.Topic = named.topic
			break
		}
	}
	return o
}

func (c *origins) spell(s *source) Origin {
	same := true
	for i, part := range []*jsontape.Value{&s.name, &s.db, &s.schema, &s.table} {
		if raw := part.Raw(); !bytes.Equal(raw, c.raw[i]) {
			c.raw[i], same = append(c.raw[i][:0], raw...), false
		}
	}
	if !same {
		group := s.schema
		if group.Absent() {
			group = s.db
		}
		c.last = Origin{join(c.last.Topic[:0], s.name, group, s.table), join(c.last.Table[:0], s.db, s.schema, s.table)}
	}
	return c.last
}

// join fills an empty buffer with the parts that are there, and dots between them.
func join(buffer []byte, parts ...jsontape.Value) []byte {
	for _, part := range parts {
		if text := part.Text(); len(text) > 0 {
			if len(buffer) > 0 {
				buffer = append(buffer, '.')
			}
			buffer = append(buffer, text...)
		}
	}
	return buffer
}

package debezium

import "github.com/cdclake/cdclake/internal/source/jsontape"

// routedFrom is the field that ByLogicalTableRouter adds to a key. It holds the default topic.
const routedFrom = "__dbz__physicalTableIdentifier"

// Origin says which source table a message is from. Either part may be empty.
type Origin struct {
	// Topic is the table's default topic, such as shop.public.orders.
	Topic []byte
	// Table is its name in the database, such as app.public.orders.
	Table []byte
}

// setFrom sets the origin from an event's source, reusing o's buffers.
func (o *Origin) setFrom(s *source) {
	o.Topic, o.Table = o.Topic[:0], o.Table[:0]
	if s.table.Kind() != jsontape.String {
		return
	}
	group := s.schema
	if group.Absent() {
		group = s.db
	}
	o.Topic, o.Table = join(o.Topic, s.name, group, s.table), join(o.Table, s.db, s.schema, s.table)
}

// completeOrigin takes the topic from a schema's name, if the event's source does not give it.
func (m *Message) completeOrigin(value *connectSchema) {
	if m.source.name.Kind() == jsontape.String && m.source.table.Kind() == jsontape.String {
		return
	}
	for _, named := range []*connectSchema{value, m.key.schema} {
		if named != nil && named.topic != nil {
			m.Origin.Topic = named.topic
			return
		}
	}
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

// cachedSource is an envelope's source and its origin, for the events that match one template.
type cachedSource struct {
	source
	origin Origin
	// constant means that the members which name the table never vary, so the origin stays valid.
	constant bool
}

func (r *Reader) readSource(v jsontape.Value) {
	s, known := r.sources.Of(v)
	if !known {
		s.readMembers(v)
	}
	if !known || !s.constant {
		s.origin.setFrom(&s.source)
		s.constant = s.name.Constant() && s.db.Constant() && s.schema.Constant() && s.table.Constant()
	}
	r.message.source, r.message.Origin = s.source, s.origin
}

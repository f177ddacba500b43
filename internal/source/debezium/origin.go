package debezium

import (
	"bytes"
	"fmt"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Origin says which source table a message is from. Any part may be empty.
type Origin struct {
	// Topic is the table's default topic, such as shop.public.orders.
	Topic []byte
	// ShortTopic is set if that has more parts than the name, the schema or database, and the table. The first release took it for the topic.
	ShortTopic []byte
	// Table is its name in the database, such as app.public.orders.
	Table []byte
}

// setFrom sets the origin from an event's source, reusing o's buffers.
func (o *Origin) setFrom(s *source) {
	o.Topic, o.ShortTopic, o.Table = o.Topic[:0], o.ShortTopic[:0], o.Table[:0]
	if s.table.Kind() != jsontape.String {
		return
	}
	group := s.schema
	if group.Absent() {
		group = s.db
	}
	o.Topic, o.Table = join(o.Topic, s.name, group, s.table), join(o.Table, s.db, s.keyspace, s.schema, s.table)
	if appendTopic := s.adapter.appendTopic; appendTopic != nil {
		o.Topic, o.ShortTopic = appendTopic(o.ShortTopic, s), o.Topic
	}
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

// join adds the parts that are there to a buffer, with dots between them.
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
	// constant means that the members which name the connector and the table never vary, so the adapter and the origin stay valid.
	constant bool
}

func (r *Reader) readSource(v jsontape.Value) {
	s, known := r.sources.Of(v)
	if !known {
		s.readMembers(v)
	}
	if !known || !s.constant {
		s.adapter = s.chooseAdapter()
		s.origin.setFrom(&s.source)
		s.constant = !s.connector.Absent() && s.connector.Constant() && s.name.Constant() &&
			s.db.Constant() && s.keyspace.Constant() && s.schema.Constant() && s.table.Constant()
	}
	r.message.source, r.message.Origin = s.source, s.origin
}

// origins lets a builder's events share their lakefmt.Origin.
type origins struct {
	byName        map[lakefmt.Origin]*lakefmt.Origin
	last          *lakefmt.Origin
	table, server []byte
}

// originOf names the source table and the log of a message. A plain row or a tombstone has neither.
func (b *Builder) originOf(m *Message, snapshot bool) *lakefmt.Origin {
	o, adapter := &b.origins, m.source.adapter
	if adapter == nil {
		return nil
	}
	o.table, o.server = m.appendSourceTable(o.table[:0]), o.server[:0]
	if adapter.appendServer != nil {
		o.server = adapter.appendServer(o.server, &m.source, snapshot)
	}
	if o.last != nil && o.last.Table == string(o.table) && o.last.Server == string(o.server) {
		return o.last
	}
	origin := lakefmt.Origin{Table: string(o.table), Server: string(o.server)}
	if o.byName[origin] == nil {
		o.byName[origin] = &origin
		b.arena.Size += int64(len(o.table) + len(o.server))
		b.checkRouterField(m)
		if adapter.locate == nil {
			b.adviseOffsets(m, "are not known")
		}
	}
	o.last = o.byName[origin]
	return o.last
}

// adviseOffsets says that a connector's positions are not used, and why.
func (b *Builder) adviseOffsets(m *Message, reason string) {
	const code = "ordered-by-offsets"
	if connector := fmt.Sprintf("%.40s", m.source.connector.Text()); !b.noticed(code, connector) {
		b.notice(code, connector, fmt.Sprintf("the positions of connector %q %s, so its events are ordered by their Kafka offsets, or else "+
			"as they arrive: what it sends again after a restart is applied again, and shows twice in the feed", connector, reason))
	}
}

// appendSourceTable writes a name that no other connector's table has. The topic stands in for what the source leaves out,
// except in a truncate: one that names no table is for whichever its topic carries.
func (m *Message) appendSourceTable(dst []byte) []byte {
	named := len(m.Origin.Table) > 0
	switch name := m.source.name.Text(); {
	case !named && m.Kind == lakefmt.Truncate:
	case named && len(name) > 0:
		dst = append(dst, name...)
	case len(m.topic) > 0:
		dst = append(dst, m.topic...)
	case !named:
		dst = append(dst, m.Origin.Topic...)
	}
	if named {
		dst = bytes.TrimPrefix(append(append(dst, '.'), m.Origin.Table...), []byte("."))
	}
	return dst
}

package debezium

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The Kafka key need not be the table's key. A tombstone has nothing else, and then names no row.
// It may come in another request than the records that show this, so the table's notices remember them.
const (
	// foreignKey is the notice that a delete event came with such a key.
	foreignKey = "foreign-key"
	// otherKey is the notice that a row came with a Kafka key of one value, which was not its own.
	otherKey = "other-key"
)

// refuseTombstone stops the table at a tombstone that names no row, unless deletes also come as events.
func (b *Builder) refuseTombstone(m *Message) error {
	if !b.hasHadRows() || b.hasNotice(foreignKey) {
		return ErrNeedless
	}
	return lakefmt.Errorf(ErrSetting, "the Kafka key %.60s of a tombstone is not the table's key %v, so it names no row to delete: "+
		"put the Kafka key in the setting key, and run cdclake apply --rewrite; or delete the row here, have the source send deletes as events with "+
		"whole old rows, and go on after this record", b.shown(string(m.RawKey())), b.table.Config.Key)
}

func (b *Builder) hasHadRows() bool {
	return b.known[b.table.Config.Key[0]].codec.Type.Kind != schema.Unknown
}

// hasNotice reports whether this builder has raised a notice, or the table has it.
func (b *Builder) hasNotice(code string) bool {
	return b.noticed(code, "") || b.table.Notices != nil &&
		slices.ContainsFunc(b.table.Notices(), func(n lakefmt.Notice) bool { return n.Code == code })
}

// adviseChangedKey does not refuse the records, since the table's key may have been chosen by a setting that is gone.
func (b *Builder) adviseChangedKey(m *Message) {
	const code = "key-changed"
	if !b.noticed(code, "") {
		b.notice(code, "", fmt.Sprintf("the records' Kafka key is %v, but the table has key %v, so rows that share that overwrite each other. "+
			"If it still identifies a row, confirm it in the setting key. Otherwise put the new key there, and run cdclake apply --rewrite", m.namedKey(), b.table.Config.Key))
	}
}

// checkBareKey gives advice where a row's Kafka key could be taken for the table's key, and is something else.
func (b *Builder) checkBareKey(m *Message) {
	if b.isOtherBareKey(m) && !b.noticed(otherKey, "") {
		b.notice(otherKey, "", fmt.Sprintf("the Kafka key is not the value of the table's key %v, so a tombstone cannot delete a row: "+
			"if the topic has tombstones, deletes must also come as events", b.table.Config.Key))
	}
}

func (b *Builder) isOtherBareKey(m *Message) bool {
	sent := scalarText(m.key.value)
	if sent == nil || len(b.table.Config.Key) != 1 || bytes.HasPrefix(sent, []byte(structStart)) {
		return false
	}
	own := scalarText(m.row.value.Get(b.table.Config.Key[0]))
	return own != nil && !bytes.Equal(sent, own)
}

// scalarText returns a string's text or a number's digits, and nil for anything else.
func scalarText(v jsontape.Value) []byte {
	switch v.Kind() {
	case jsontape.String:
		return v.Text()
	case jsontape.Number:
		return v.Raw()
	default:
		return nil
	}
}

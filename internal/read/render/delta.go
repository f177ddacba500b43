package render

import (
	"strconv"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (p *Changes) appendDelta(dst []byte, c *lakefmt.Change, separator string) []byte {
	dst = append(dst, '{')
	switch c.Op {
	case lakefmt.Inserted:
		return p.closeDeltaRow(p.appendAfter(dst), "insert", c.Seq)
	case lakefmt.Deleted:
		return p.closeDeltaRow(p.appendBefore(dst), "delete", c.Seq)
	default:
		dst = append(append(p.closeDeltaRow(p.appendBefore(dst), "update_preimage", c.Seq), separator...), '{')
		return p.closeDeltaRow(p.appendAfter(dst), "update_postimage", c.Seq)
	}
}

func (p *Changes) closeDeltaRow(dst []byte, changeType string, seq int64) []byte {
	dst = append(append(append(dst, `"_change_type":"`...), changeType...), p.stamp...)
	return append(strconv.AppendInt(dst, seq, 10), '}')
}

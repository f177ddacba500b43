package cdcquery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The framings of a list of items.
const (
	pageType   = "application/json"
	linesType  = "application/x-ndjson"
	eventsType = "text/event-stream"
)

// stream sends a reader's items as a JSON page, as lines or as server-sent events.
// A cut-off answer passes the gateway as a clean 200, so each framing marks its own end.
type stream struct {
	*call
	*body
	framing string
	page    query.Page
	reader  query.JSONReader
	// head holds the JSON members that describe the whole answer.
	head string
	// comma goes before a page's next item.
	comma string
}

// newStream reads the parameter limit, so the caller checks the parameters after it.
func newStream(c *call) *stream {
	framing := negotiate(c.r)
	c.w.Header().Add("Vary", "Accept")
	return &stream{
		call: c, framing: framing, body: c.newBody(http.Header{"Content-Type": {framing}}, c.spend),
		page: query.Page{Limit: c.params.Int("limit", 0, 1), Spent: c.budget.Done(), Singly: framing == eventsType},
	}
}

// negotiate takes the first framing that the request accepts.
func negotiate(r *http.Request) string {
	for accepted := range strings.SplitSeq(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), ",") {
		name, weight, _ := strings.Cut(strings.ReplaceAll(accepted, " ", ""), ";q=")
		name, _, _ = strings.Cut(name, ";")
		refused := weight != "" && strings.Trim(weight, "0.") == ""
		if !refused && (name == pageType || name == linesType || name == eventsType) {
			return name
		}
	}
	return pageType
}

// cursor prefers the position that a reconnecting event stream has reached to the one in its address.
func (c *call) cursor() string {
	return cmp.Or(c.r.Header.Get("Last-Event-ID"), c.params.String("cursor"))
}

// begin starts an answer whose page holds its items in the named member.
func (s *stream) begin(r query.JSONReader, member, head string) {
	s.reader, s.head = r, head
	if s.framing == pageType {
		s.buf = fmt.Appendf(s.buf, `{%s,%q:[`, head, member)
	}
}

// read adds the reader's items, as far as the page takes them.
func (s *stream) read() error {
	separator := "\n"
	if s.framing == pageType {
		separator = ","
	}
	return s.reading(s.r.Context(), func(ctx context.Context) error { return s.reader.ReadJSON(ctx, &s.page, separator, s.add) })
}

func (s *stream) add(items []byte) error {
	switch s.framing {
	case pageType:
		s.buf, s.comma = append(s.buf, s.comma...), ","
		_, err := s.Write(items)
		return err
	case linesType:
		_, err := s.Write(items)
		s.buf = append(s.buf, '\n')
		return err
	default:
		s.buf = appendEvents(s.buf, items, s.reader.Cursor())
		return s.spill()
	}
}

// appendEvents makes an event of each line. Only the last moves the client's position,
// so that it never resumes between the two rows of an update.
func appendEvents(dst, lines []byte, id string) []byte {
	if first, second, two := bytes.Cut(lines, []byte("\n")); two {
		dst, lines = fmt.Appendf(dst, "data: %s\n\n", first), second
	}
	return fmt.Appendf(dst, "id: %s\ndata: %s\n\n", id, lines)
}

// checkpoint sends an event stream what is gathered, and its position, which moves even with no event.
func (s *stream) checkpoint() error {
	s.buf = fmt.Appendf(s.buf, "id: %s\n\n", s.reader.Cursor())
	return s.send(true)
}

// end closes the answer, with these further members. It returns a failure only if that can still have its own status.
func (s *stream) end(failure error, tail string) error {
	switch {
	case failure == nil:
		s.appendEnd(fmt.Sprintf(`"cursor":%q,"more":%t%s`, s.reader.Cursor(), s.reader.More(), tail))
	case !s.started:
		return failure
	default:
		s.appendError(failure)
	}
	s.reader = nil      // a stalled client must not keep it in memory
	_ = s.finish(false) // a caller that has gone cannot be told
	return nil
}

func (s *stream) appendEnd(members string) {
	switch s.framing {
	case pageType:
		s.buf = fmt.Appendf(s.buf, "],%s}\n", members)
	case linesType:
		s.buf = fmt.Appendf(s.buf, `{"end":{%s,%s}}`+"\n", members, s.head)
	default:
		s.buf = fmt.Appendf(s.buf, "event: end\nid: %s\ndata: {%s,%s}\n\n", s.reader.Cursor(), members, s.head)
	}
}

func (s *stream) appendError(failure error) {
	e := httpapi.Classify(failure)
	httpapi.LogError(s.r, e)
	switch s.framing {
	case pageType:
		// A client that looks only at more and cursor asks again, and meets the error with its status.
		s.buf = append(s.buf, `],"more":true,`...)
		if !errors.Is(failure, schema.ErrMalformed) {
			s.buf = fmt.Appendf(s.buf, `"cursor":%q,`, s.reader.Cursor())
		}
		s.buf = append(s.buf, e.Body()[1:]...)
	case linesType:
		s.buf = append(s.buf, e.Body()...)
	default:
		s.buf = fmt.Appendf(s.buf, "event: error\ndata: %s\n", e.Body())
	}
}

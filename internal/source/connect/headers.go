package connect

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"github.com/twmb/franz-go/pkg/kgo"
)

// encodeHeaders adds a record's headers to its JSON object. A value that is not UTF-8, such as a schema's ID, goes in base64.
func encodeHeaders(w *jx.Writer, headers []kgo.RecordHeader) {
	isBinary := func(h kgo.RecordHeader) bool { return !utf8.Valid(h.Value) }
	encode := func(member string, binary bool, writeValue func([]byte) bool) {
		w.RawStr(`,"` + member + `":{`)
		separator := ""
		for _, h := range headers {
			if isBinary(h) == binary {
				w.RawStr(separator)
				w.FieldStart(strings.ToValidUTF8(h.Key, "\uFFFD"))
				writeValue(h.Value)
				separator = ","
			}
		}
		w.ObjEnd()
	}
	encode("headers", false, w.ByteStr)
	if slices.ContainsFunc(headers, isBinary) {
		encode("headers_base64", true, w.Base64)
	}
}

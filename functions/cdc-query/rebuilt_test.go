package cdcquery_test

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// withoutID returns a cursor as the first release wrote it.
func withoutID(cursor string) string {
	body := must(base64.RawURLEncoding.DecodeString(cursor))[crc32.Size:]
	body = regexp.MustCompile(`"id":\d+,`).ReplaceAll(body, nil)
	return base64.RawURLEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)), body...))
}

func TestTheCursorsOfARebuiltTableAreRefused(t *testing.T) {
	r := newRig(t)
	r.post("cdc-ingestor?table=t&input=rows", wideRows(2))
	feed, rows := r.page("?table=t").Cursor, r.page("/rows?table=t&limit=1").Cursor
	paths := []string{"?cursor=" + feed, "?cursor=" + withoutID(feed), "/rows?cursor=" + rows, "/rows?cursor=" + withoutID(rows)}
	paths = append(paths, "/timeline?cursor="+r.page("/timeline?table=t").Cursor)
	r.post("cdc-ingestor?table=t&input=rows", `{"id":9}`)
	r.equal("an older cursor differs", withoutID(feed) != feed, true)
	r.equal("and leads on", len(r.page(paths[1]).Changes), 1)
	for _, path := range paths {
		r.ok(r.get(path))
	}

	for _, object := range must(r.store.List(t.Context(), storage.Listing{Folder: "t/"})) {
		r.equal("delete", r.store.Delete(t.Context(), object.Key), nil)
	}
	r.advance(time.Minute)
	fresh := r.replica()
	fresh.post("cdc-ingestor?table=t&input=rows", wideRows(2))
	for _, path := range paths {
		fresh.refuses(path, http.StatusConflict, "rebuilt")
		r.refuses(path, http.StatusConflict, "rebuilt")
	}
}

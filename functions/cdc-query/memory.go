package cdcquery

import (
	"context"
	"net/http"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

const (
	// chunksPerAnswer is what an answer takes while it reads: the chunk being sent, and one run of changes.
	chunksPerAnswer = 6
	// compressor is about what gzip or zstd holds for one answer.
	compressor = 2 << 20
)

// reading gives work a share of the account. An answer that waits for changes holds nothing meanwhile.
// Its buffers count from the first chunk on: a reader that held them while it queued for the lake would keep others out.
func (c *call) reading(ctx context.Context, work func(context.Context) error) error {
	ctx, leave := c.Lake.Account().Enter(ctx, account.Reading)
	defer leave()
	c.out.count = sync.OnceFunc(func() { account.From(ctx).Count(int64(chunksPerAnswer * c.chunkSize)) })
	return work(ctx)
}

// sparingly lets answers be compressed only while the account can spare that, since a compressor stays for as long as its client likes.
func sparingly(memory *account.Memory, compressed http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		share := memory.OpenLasting(account.Reading)
		defer share.Close()
		if r.Header.Get("Accept-Encoding") != "" && !share.TryHold(compressor) {
			r = r.Clone(r.Context())
			r.Header.Del("Accept-Encoding")
		}
		compressed.ServeHTTP(w, r)
	})
}

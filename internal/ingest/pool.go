package ingest

import (
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// A large request borrows its body, its events and their rows from pools.
// Without them BenchmarkBody allocates 12 MB a request in place of 3.5, and takes a tenth more CPU time.
var eventPool spare.Pool[lakefmt.Event]

const (
	// Anything smaller is as cheap to allocate.
	minPooledEvents = 500
	// bytesPerEvent is an event without its row, with room for the growth of a table's list of them.
	bytesPerEvent = 320
	// buffersPerDecoder is how often a decoder holds a record beside its text: unescaped, and as a row.
	buffersPerDecoder = 2
)

// count tells the account of bytes that the job holds until it is freed.
func (j *job) count(bytes int64) {
	j.held.Add(bytes)
	account.From(j.ctx).Count(bytes)
}

// free gives the job's memory back. The answer need not wait while megabytes are zeroed:
// that touches only memory which nothing else uses, so nothing needs to wait for it.
func (j *job) free() {
	account.From(j.ctx).Drop(j.held.Load())
	go func() {
		j.loan.Return()
		j.arena.Close()
	}()
}

// dropBuffers lets go of what grew with the largest record, which the commit does not need.
func (d *decoder) dropBuffers() {
	d.outer, d.key, d.value = jsontape.Tape{}, recordPart{}, recordPart{}
}

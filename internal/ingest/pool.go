package ingest

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// A large request borrows its body, its events and their rows from pools.
// Without them BenchmarkBody allocates 12 MB a request in place of 3.5, and takes a tenth more CPU time.
var eventPool spare.Pool[lakefmt.Event]

// Anything smaller is as cheap to allocate.
const minPooledEvents = 500

// returnLater returns a loan in the background, so that the answer does not wait while megabytes are zeroed.
// That touches only memory which nothing else uses, so nothing needs to wait for it.
func returnLater(loan *spare.Loan) { go loan.Return() }

package lakefmt

import "context"

// Audit records an operation that destroyed or replaced something. It holds no value of any row, not even a key or a partition.
type Audit struct {
	// Instant is that of the journal entry. The table fills it in, and takes Who from [WithActor].
	Instant   Instant `json:"instant,omitempty"`
	Operation string  `json:"operation"`
	Who       string  `json:"who,omitempty"`
	// Detail gives counts, instants and the names of columns or tables.
	Detail string `json:"detail,omitempty"`
}

type actorKey struct{}

// WithActor names who makes the calls that use the context, such as "token support" or "user alice".
func WithActor(ctx context.Context, who string) context.Context {
	return context.WithValue(ctx, actorKey{}, who)
}

// Actor returns the name that [WithActor] gave, or "".
func Actor(ctx context.Context) string {
	who, _ := ctx.Value(actorKey{}).(string)
	return who
}

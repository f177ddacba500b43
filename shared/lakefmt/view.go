package lakefmt

// ViewMark names the [Mark] of a table that holds a materialized view, or its state.
// Such a table refuses every batch that brings records and does not set this mark.
const ViewMark = "view"

// PrefixQuery selects current rows by their record keys, which a writer has chosen with [Keyless].Key.
type PrefixQuery struct {
	// Prefixes selects the keys of Length bytes that start with one of them. None may start with another.
	// The rows of one prefix come in the order of their keys.
	Prefixes []string
	Length   int
	// After, if not empty, skips the keys up to it.
	After string
	// Limit, if not zero, is the most rows for each prefix.
	Limit int
	// KeysOnly leaves each Record's Row nil, and reads no data file.
	KeysOnly bool
	// Deleted adds, with KeysOnly, the keys of deleted rows that the table remembers. Those in its feed are among them.
	Deleted bool
}

package lakefmt

// Savepoint is a name for a moment of a table, which stays readable whatever the retention.
type Savepoint struct {
	Name    string  `json:"name"`
	Instant Instant `json:"instant"`
}

// RestoreOptions steers a restore.
type RestoreOptions struct {
	// DryRun counts the rows that differ, and changes none.
	DryRun bool
	// Progress, if set, hears how many of the rows that differ have been dealt with.
	Progress func(done, total int64)
}

// Restored says what a restore did, or would do.
type Restored struct {
	// To is the commit whose rows the table returns to. Instant is the restore's own last commit, if it made any.
	To      Instant `json:"to"`
	Instant Instant `json:"instant,omitempty"`
	Counts
	// Kept counts the rows that others wrote while the restore ran, and that stay as they wrote them.
	Kept int64 `json:"kept"`
	// Commits is more than one if the rows that differ do not fit the memory of one.
	Commits int `json:"commits"`
}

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

// Transferred counts the objects of a table that is being copied or renamed.
type Transferred struct {
	// Objects and Bytes are the whole table's. Copied and CopiedBytes are what had to be written.
	Objects     int   `json:"objects"`
	Bytes       int64 `json:"bytes"`
	Copied      int   `json:"copied"`
	CopiedBytes int64 `json:"copied_bytes"`
}

// DepartOptions steers a drop or a rename.
type DepartOptions struct {
	// DryRun checks that it could begin, and changes nothing.
	DryRun bool
	// NoWait leaves to the compactor whatever must wait for other processes, such as freeing the old name.
	NoWait bool
	// Progress, if set, hears what is going on, in words for a person.
	Progress func(string)
	// Done, if set, is called once the table is gone, or is in use under its new name. Only the old name is not free yet.
	Done func()
}

// Departure records that a table was dropped or renamed. It outlasts the table.
type Departure struct {
	Audit
	// ID is the table's, and To its new name, if it has one.
	ID uint64 `json:"id"`
	To string `json:"to,omitempty"`
}

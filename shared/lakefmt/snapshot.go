package lakefmt

// FinishOptions steers the removal of the rows that a repeated snapshot did not have.
type FinishOptions struct {
	// DryRun counts the rows and removes none.
	DryRun bool
	// Force goes on despite doubts, though never past an obstacle.
	Force bool
}

// RepeatedSnapshot is a source table's snapshot that came when the table had rows of it already.
type RepeatedSnapshot struct {
	// Source names the source table, if its events do.
	Source string `json:"source,omitempty"`
	// Began is the commit that had its first row.
	Began Instant `json:"began"`
	// Rows counts the source table's rows, and Lacking those that the snapshot did not have. Keys has the first few of their keys.
	Rows    int64    `json:"rows"`
	Lacking int64    `json:"lacking"`
	Keys    []string `json:"keys,omitempty"`
	// Obstacles say why the source may have those rows after all. So do Doubts, which only the operator can settle.
	Obstacles []string `json:"obstacles,omitempty"`
	Doubts    []string `json:"doubts,omitempty"`
	Removed   int64    `json:"removed"`
	Finished  bool     `json:"finished"`
}

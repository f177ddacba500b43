package lakefmt

import (
	"time"
)

// RunOptions steers one run of a table service.
type RunOptions struct {
	// DryRun plans and writes nothing.
	DryRun bool
	// Force ignores the thresholds, though never a retention.
	Force bool
	// Budget, if not zero, is the time after which no new step begins.
	Budget time.Duration
	// Progress, if set, hears of each step as it ends.
	Progress func(Step)
}

// Report says what a run did, or would do.
type Report struct {
	Steps []Step `json:"steps"`
	// Idle gives the figures that left a task with nothing to do.
	Idle []Step `json:"idle"`
	// More means that the budget ran out, and the next run carries on.
	More bool `json:"more"`
}

// Step is one piece of a service's work.
type Step struct {
	// Task is publish, publish-views, compact, pack, merge-index, cluster, expire-waiting or merge-dead-letters;
	// or clean, sweep, trim, archive or fence.
	Task string `json:"task"`
	// Subject names the file group or partition, if there is one.
	Subject string `json:"subject,omitempty"`
	// Reason gives the figures that decided it, beside their thresholds.
	Reason  string  `json:"reason"`
	Instant Instant `json:"instant,omitempty"`
	Files   int     `json:"files,omitempty"`
	Bytes   int64   `json:"bytes,omitempty"`
}

// Expiry is what the cleaner would remove now under some retention.
type Expiry struct {
	Commits int   `json:"commits"`
	Bytes   int64 `json:"bytes"`
	// The oldest bounds that the feed and as_of would still accept.
	EarliestChange   Instant `json:"earliest_change"`
	EarliestSnapshot Instant `json:"earliest_snapshot"`
}

// Verdict is the outcome of checking a table.
type Verdict struct {
	Objects  int       `json:"objects"`
	Rows     int64     `json:"rows"`
	Changes  int64     `json:"changes"`
	Problems []Problem `json:"problems"`
}

// Problem names one thing that is wrong with a table.
type Problem struct {
	// Object is a key below the table's folder, if one object is at fault.
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
}

// Status is a table's measured state. Sizes count encoded rows, before compression.
type Status struct {
	Version Version `json:"version"`
	// Instant is the newest commit, and SourceTime the database's time of the newest
	// change, which was committed at SourceCommit.
	Instant      Instant   `json:"instant"`
	SourceTime   time.Time `json:"source_time,omitzero"`
	SourceCommit Instant   `json:"source_commit,omitempty"`
	Rows         int64     `json:"rows"`
	Totals       Totals    `json:"totals"`
	// Format is the version of the stored format.
	Format int `json:"format"`
	// Publishing has an item for each of the table's formats.
	Publishing []PublishStatus `json:"publishing"`

	// Unpublished counts the publications that have been decided and are not finished.
	// Commits that wait for Publish.Every are in Publishing, and not here.
	Unpublished    int `json:"unpublished"`
	ActiveInstants int `json:"active_instants"`
	IndexRuns      int `json:"index_runs"`
	DeadLetters    int `json:"dead_letters"`
	Waiting        int `json:"waiting"`
	// CompactionDebt counts the file groups that are past a threshold.
	CompactionDebt int     `json:"compaction_debt"`
	ExpiredBytes   int64   `json:"expired_bytes"`
	LastCompaction Instant `json:"last_compaction,omitempty"`
	LastClean      Instant `json:"last_clean,omitempty"`
	// PendingCompaction is when the compaction was planned that is not complete yet, if there is one.
	PendingCompaction Instant `json:"pending_compaction,omitempty"`

	Groups  []GroupStatus `json:"file_groups"`
	Notices []Notice      `json:"notices"`
	// LastAudit is the newest operation that destroyed or replaced something.
	LastAudit *Audit `json:"last_audit,omitempty"`
}

// Totals sums a table's whole life. Replays in a batch that committed nothing are not in it.
type Totals struct {
	Counts
	Replays   int64 `json:"replays,omitempty"`
	Truncated int64 `json:"truncated,omitempty"`
}

// GroupStatus describes the current slice of a file group.
type GroupStatus struct {
	Partition string  `json:"partition"`
	FileID    string  `json:"file_id"`
	Rows      int64   `json:"rows"`
	BaseBytes int64   `json:"base_bytes"`
	Logs      int     `json:"logs"`
	LogBytes  int64   `json:"log_bytes"`
	OldestLog Instant `json:"oldest_log,omitempty"`
	// Bytes is the size of its present rows, and so of its next base file.
	Bytes int64 `json:"bytes"`
	// Clustered is the instant that ordered its rows by the table's ClusterBy, if one has.
	Clustered Instant `json:"clustered,omitempty"`
}

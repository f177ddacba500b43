package lakefmt

// A redaction takes values out of all that a table has stored, history included.
// It is an erasure, which removes some keys, or the masking of history.

// MaxErasedKeys is the most keys that one erasure takes.
const MaxErasedKeys = 100_000

// Erasure names the rows that are to go, with all their history.
type Erasure struct {
	// Keys holds the text of each key column, as in RowQuery.
	Keys [][]string
	// RecordKeys are further keys, as Change.Key gives them. A table with no key has only these.
	RecordKeys [][]byte
	// KeepRows removes only the history. The feed then shows each present row as inserted now.
	KeepRows bool
	// EndOldHistory agrees that all history goes which is older than the table's key. No erasure can search that.
	EndOldHistory bool
	// Derived names the tables that were computed from this one, for the receipt.
	Derived []string
}

// PendingErasure is one whose deletes are committed, and that waits for the table's holds to pass them.
type PendingErasure struct {
	ID         Instant
	RecordKeys [][]byte
}

// RedactionStage says what a redaction does next.
type RedactionStage string

// The stages, in their order.
const (
	// Changing deletes or masks the present rows, in ordinary commits.
	Changing RedactionStage = "changing"
	// Compacting waits until every hold has passed those commits, and then compacts the file groups that they touched.
	Compacting RedactionStage = "compacting"
	// Revising writes anew the history that holds the values.
	Revising RedactionStage = "revising"
	// Deleting waits until no replica can need the old objects, and deletes them.
	Deleting RedactionStage = "deleting"
	// Proving decodes what the table keeps.
	Proving RedactionStage = "proving"
	// Closing deletes the list of keys.
	Closing  RedactionStage = "closing"
	Finished RedactionStage = "finished"
)

// Receipt says how far a redaction has come, and what it has done. It holds no key and no value.
type Receipt struct {
	// ID is the instant at which it began.
	ID    Instant        `json:"id"`
	Stage RedactionStage `json:"stage"`
	// Keys is zero for the masking of history.
	Keys int `json:"keys"`
	// Rows counts the present rows that it deleted or masked. Changes counts those of the feed, and DeadLetters those, that it removed or masked.
	Rows        int64 `json:"rows"`
	Changes     int64 `json:"changes"`
	DeadLetters int64 `json:"dead_letters"`
	// Rewritten and Deleted count objects. Scanned counts those that the proof decoded, and found clean.
	Rewritten int `json:"objects_rewritten"`
	Deleted   int `json:"objects_deleted"`
	Scanned   int `json:"objects_scanned"`
	// Foreign counts the objects in the table's folder that cdclake did not write. They were not read.
	Foreign int `json:"foreign_objects,omitempty"`
	// Derived is the erasure's. The history of those tables may still hold the values.
	Derived []string `json:"derived_tables,omitempty"`
	// KeyInFolderNames means that the table is partitioned by a key column, whose values stay in the names of its folders.
	KeyInFolderNames bool    `json:"key_in_folder_names,omitempty"`
	Completed        Instant `json:"completed,omitempty"`
}

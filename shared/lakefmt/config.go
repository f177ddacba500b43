package lakefmt

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"
)

// Config is a table's settings. The table stores them, so reading and upkeep need no others.
// Start from [DefaultConfig].
type Config struct {
	// Once a table has columns, only a rewrite changes its Key, Partition, Keyless and Type.
	Key       []string         `json:"key"`
	Partition []PartitionField `json:"partition,omitempty"`
	// Keyless is for rows with no key, in place of Key: every insert is a row. See [Keyless].
	Keyless bool `json:"keyless,omitempty"`
	// Type, left empty, keeps what a table has stored, and makes a new one MergeOnRead.
	Type TableType `json:"type,omitempty"`
	// ClusterBy names the columns by which the compactor divides rows into file groups: one sorts them, and several are Z-ordered.
	ClusterBy []string `json:"cluster_by,omitempty"`
	// Precombine names the column that orders events with no source position.
	Precombine  string       `json:"precombine,omitempty"`
	Logging     LoggingMode  `json:"cdc"`
	Schema      SchemaPolicy `json:"schema"`
	OnBadRecord BadRecords   `json:"on_bad_record"`
	// Source says where the rows come from. Once set it cannot change, so two sources never merge.
	Source string `json:"source,omitempty"`
	// Columns is kept for whoever decodes input that has no schema. The table does not read it.
	Columns map[string]Declaration `json:"columns,omitempty"`
	// Mask says what is stored in place of some columns' values. Left nil, it keeps what a table has stored.
	// A batch can add or tighten a mask; only Table.Configure removes one.
	Mask Masks `json:"mask,omitempty"`
	// RestoreGap is how much later a lower position must be to mean a restored database, where nothing else shows one.
	RestoreGap time.Duration `json:"restore_gap"`
	// MaxWait is how long a changed key waits for its old row before it becomes a dead letter.
	MaxWait time.Duration `json:"max_wait"`
	Retain  Retention     `json:"retain"`
	Compact CompactPolicy `json:"compact"`
	Clean   CleanPolicy   `json:"clean"`
	Publish PublishPolicy `json:"publish,omitzero"`
}

// Declaration gives a column's type and how input encodes it.
type Declaration struct {
	Type     string `json:"type"`
	Encoding string `json:"encoding,omitempty"`
}

// TableType says how a publication brings changes into Hudi's files.
type TableType string

// The table types. A MergeOnRead table gets a log for each file group that has changed, and a CopyOnWrite one a new base file.
const (
	MergeOnRead TableType = "merge_on_read"
	CopyOnWrite TableType = "copy_on_write"
)

// LoggingMode says which images a commit writes beside its data files. All give the same feed.
type LoggingMode string

// The logging modes.
const (
	DataBeforeAfter LoggingMode = "data_before_after"
	DataBefore      LoggingMode = "data_before"
	OpKeyOnly       LoggingMode = "op_key_only"
)

// SchemaPolicy says what a change of the input's columns does.
type SchemaPolicy string

// The schema policies.
const (
	Evolve  SchemaPolicy = "evolve"
	Enforce SchemaPolicy = "enforce"
	// Supersede is Evolve, except that a type which a column cannot take starts a new column of that name.
	Supersede SchemaPolicy = "supersede"
)

// BadRecords says what a record that cannot be applied does.
type BadRecords string

// The policies for bad records.
const (
	SetAside BadRecords = "dead-letter"
	Reject   BadRecords = "reject"
)

// Retention says how far back each kind of query reaches.
type Retention struct {
	// Changes bounds the feed, and Snapshots bounds rows as of an instant.
	Changes   time.Duration `json:"changes"`
	Snapshots time.Duration `json:"snapshots"`
	// Timeline bounds Hudi's own time travel and CDC query. Snapshots caps it.
	Timeline time.Duration `json:"timeline"`
}

// CompactPolicy holds the compactor's thresholds. Sizes count encoded rows, before compression.
type CompactPolicy struct {
	// A file group is compacted when its logs pass any of these.
	MaxLogs     int           `json:"max_logs"`
	MaxLogShare float64       `json:"max_log_share"`
	MaxLogAge   time.Duration `json:"max_log_age"`
	// GroupSize is where a file group stops taking new keys, and what clustering aims for.
	GroupSize int64 `json:"group_size"`
	// QuietFor is how long small file groups must go unwritten before they are merged.
	QuietFor time.Duration `json:"quiet_for"`
	// MaxIndexRuns is how many index runs may stand before some are merged.
	MaxIndexRuns int `json:"max_index_runs"`
	// Change sets are packed once PackCommits of them are older than PackAfter.
	PackAfter   time.Duration `json:"pack_after"`
	PackCommits int           `json:"pack_commits"`
}

// CleanPolicy holds the cleaner's thresholds.
type CleanPolicy struct {
	// The cleaner acts when expired bytes pass ExpiredShare of all, or any expired MaxDelay ago.
	ExpiredShare float64       `json:"expired_share"`
	MaxDelay     time.Duration `json:"max_delay"`
	// ArchiveBatch is how many instants must be ready before they are archived.
	ArchiveBatch int `json:"archive_batch"`
}

// DefaultConfig returns the default of every setting. Key has none, and Publish is left
// unset, so that it keeps what a table has stored.
func DefaultConfig() Config {
	const day = 24 * time.Hour
	return Config{
		Logging: DataBeforeAfter, Schema: Evolve, OnBadRecord: SetAside,
		RestoreGap: time.Hour, MaxWait: time.Hour,
		Retain: Retention{Changes: 7 * day, Snapshots: day, Timeline: 30 * time.Minute},
		Compact: CompactPolicy{
			MaxLogs: 100, MaxLogShare: 0.5, MaxLogAge: time.Hour, GroupSize: 32 << 20,
			QuietFor: time.Hour, MaxIndexRuns: 8, PackAfter: 10 * time.Minute, PackCommits: 500,
		},
		Clean: CleanPolicy{ExpiredShare: 0.2, MaxDelay: 30 * time.Minute, ArchiveBatch: 200},
	}
}

const maxClusterBy = 4

// Validate returns an [ErrInvalid] that names the first bad setting.
func (c *Config) Validate() error {
	if c == nil {
		return Errorf(ErrInvalid, "the settings are nil: start from DefaultConfig")
	}
	rules := []struct {
		ok            bool
		setting, want string
	}{
		{len(c.Key) > 0 || c.Keyless, "key", "the columns that identify a row, such as key: [id]; or set keyless: true"},
		{!c.Keyless || len(c.Key) == 0 && c.Precombine == "", "keyless", "false in a table with a key or precombine"},
		{distinct(c.Key), "key", "distinct column names"},
		{distinct(c.PartitionColumns()), "partition", "distinct column names"},
		{distinct(c.ClusterBy), "cluster_by", "distinct column names"},
		{len(c.ClusterBy) <= maxClusterBy, "cluster_by", "at most four columns, since each one more makes all skip fewer files"},
		// The journal is JSON, which would store other text than was given.
		{allUTF8(c.Key...), "key", "UTF-8"},
		{allUTF8(c.PartitionColumns()...), "partition", "UTF-8"},
		{allUTF8(c.ClusterBy...), "cluster_by", "UTF-8"},
		{allUTF8(c.Precombine), "precombine", "UTF-8"},
		{allUTF8(c.Source), "source", "UTF-8"},
		{allUTF8(slices.Collect(maps.Keys(c.Columns))...), "columns", "UTF-8"},
		{slices.Contains([]LoggingMode{DataBeforeAfter, DataBefore, OpKeyOnly}, c.Logging), "cdc", "data_before_after, data_before or op_key_only"},
		{c.Type == "" || c.Type == MergeOnRead || c.Type == CopyOnWrite, "type", "merge_on_read or copy_on_write"},
		{c.Type != CopyOnWrite || c.Logging == DataBeforeAfter, "cdc", "data_before_after in a copy_on_write table, whose cdc files need both images"},
		{c.Schema == Evolve || c.Schema == Enforce || c.Schema == Supersede, "schema", "evolve, enforce or supersede"},
		{c.OnBadRecord == SetAside || c.OnBadRecord == Reject, "on_bad_record", "dead-letter or reject"},
		{c.RestoreGap > 0, "restore_gap", "a duration above zero"},
		{c.MaxWait > 0, "max_wait", "a duration above zero"},
		{min(c.Retain.Changes, c.Retain.Snapshots, c.Retain.Timeline) >= 0, "retain", "durations of zero or more"},
		{c.Compact.MaxLogs > 0, "compact.max_logs", "a count above zero"},
		{c.Compact.MaxLogShare > 0 && !math.IsInf(c.Compact.MaxLogShare, 1), "compact.max_log_share", "a share above zero"},
		{c.Compact.MaxLogAge > 0, "compact.max_log_age", "a duration above zero"},
		{c.Compact.GroupSize > 0, "compact.group_size", "a size above zero"},
		{c.Compact.QuietFor >= 0, "compact.quiet_for", "a duration of zero or more"},
		{c.Compact.MaxIndexRuns > 0, "compact.max_index_runs", "a count above zero"},
		{c.Compact.PackAfter >= 0, "compact.pack_after", "a duration of zero or more"},
		{c.Compact.PackCommits > 0, "compact.pack_commits", "a count above zero"},
		{c.Clean.ExpiredShare >= 0 && c.Clean.ExpiredShare <= 1, "clean.expired_share", "a share from 0 to 1"},
		{c.Clean.MaxDelay >= 0, "clean.max_delay", "a duration of zero or more"},
		{c.Clean.ArchiveBatch > 0, "clean.archive_batch", "a count above zero"},
	}
	for _, rule := range rules {
		if !rule.ok {
			return Errorf(ErrInvalid, "setting %s must be %s", rule.setting, rule.want)
		}
	}
	for _, field := range c.Partition {
		if err := field.validate(c.Key); err != nil {
			return err
		}
	}
	return cmp.Or(c.ValidateMasks(), c.Publish.validate())
}

// Clone returns a copy that shares no memory with c.
func (c *Config) Clone() *Config {
	clone := *c
	clone.Key, clone.Partition, clone.Columns = slices.Clone(c.Key), slices.Clone(c.Partition), maps.Clone(c.Columns)
	clone.ClusterBy, clone.Publish.Formats = slices.Clone(c.ClusterBy), slices.Clone(c.Publish.Formats)
	clone.Mask = maps.Clone(c.Mask)
	if c.Publish.Every != nil {
		clone.Publish.Every = new(*c.Publish.Every)
	}
	if c.Publish.DeltaFeed != nil {
		clone.Publish.DeltaFeed = new(*c.Publish.DeltaFeed)
	}
	return &clone
}

// CheckSuccessor returns an [ErrConflict] if a table with these settings cannot take next.
func (c *Config) CheckSuccessor(next *Config) error {
	const remedy = "which only a rewrite changes: restore the setting, or run cdclake apply --rewrite"
	switch {
	case c.Keyless != next.Keyless:
		return Errorf(ErrConflict, "setting keyless is %v, but the table has keyless: %v, %s", next.Keyless, c.Keyless, remedy)
	case !slices.Equal(c.Key, next.Key):
		return Errorf(ErrConflict, "setting key is %v, but the table has key %v, %s", next.Key, c.Key, remedy)
	case !slices.Equal(c.Partition, next.Partition):
		return Errorf(ErrConflict, "setting partition is %v, but the table has partition %v, %s", next.Partition, c.Partition, remedy)
	case next.Type != "" && next.Type != cmp.Or(c.Type, MergeOnRead):
		return Errorf(ErrConflict, "setting type is %s, but the table has type %s, %s", next.Type, cmp.Or(c.Type, MergeOnRead), remedy)
	case c.Source != "" && next.Source != c.Source:
		return Errorf(ErrConflict, "the records come from %q, but the table holds %q: route them to a table of their own", next.Source, c.Source)
	}
	return nil
}

// LacksKey reports whether the settings have yet to say what identifies a row.
func (c *Config) LacksKey() bool { return len(c.Key) == 0 && !c.Keyless }

// PartitionColumns names the columns whose values make the partition folders.
func (c *Config) PartitionColumns() []string {
	names := make([]string, len(c.Partition))
	for i, field := range c.Partition {
		names[i] = field.Name
	}
	return names
}

func distinct(names []string) bool {
	return !slices.Contains(names, "") && len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names)
}

func allUTF8(texts ...string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) })
}

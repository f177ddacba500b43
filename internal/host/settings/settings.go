// Package settings reads the environment variables and secrets of every function and of the CLI.
package settings

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

// Settings holds the value of every variable, checked and with defaults filled in.
type Settings struct {
	// LakeURL has no default here: the CLI supplies one, and a function must be told.
	LakeURL string
	// S3 lacks the bucket and prefix, which come from a URL.
	S3 s3.Config
	// Connect is read only by cdclake connect.
	Connect Connect
	Source  Source
	// Lease is zero for the engine's default.
	Lease time.Duration
	// Tables is the path of the tables file, or its text.
	Tables    string
	Shorthand Shorthand
	// Registry is a schema registry's URL, which may hold a password.
	Registry Secret
	// MaskKey is the key of the mask hash.
	MaskKey Secret
	// Placeholder is what Debezium sends for an unchanged TOAST value, if not its default.
	Placeholder string
	// UnchangedHeader names the Kafka header that lists an update's unchanged columns, if not the default.
	UnchangedHeader string
	// PublishNow makes the spool, streams and loads publish each commit at once.
	PublishNow bool

	Tokens httpapi.Tokens
	// WriteToken is the first of the write tokens, which a client of the ingestor sends.
	WriteToken Secret
	// NoAuth lets a function start with no token.
	NoAuth     bool
	OpenTopics []string

	// Memory is the process's budget in bytes.
	Memory int64
	// DiskCache is how many bytes of rows may be kept in the temporary folder.
	DiskCache int64
	// TimeBudget is the time in which every request is answered.
	TimeBudget  time.Duration
	MaxRequests int
	// Listen is a function's address, and Linger how long it keeps taking calls after SIGTERM.
	Listen   string
	Linger   time.Duration
	LogLevel slog.Level
}

// Shorthand describes one table that takes every event.
type Shorthand struct{ Name, Path, RecordKey, PrecombineKey, PartitionPath string }

// Load reads all settings. Its error names each bad one.
func Load(env Env) (*Settings, error) {
	r := &reader{env: env}
	s := read(r)
	if strings.TrimSpace(env.Variables["LAKE_DISK_CACHE"]) != "" && s.DiskCache > 0 {
		if file, err := os.CreateTemp("", "cdclake-"); err != nil {
			r.failf("LAKE_DISK_CACHE needs a folder to write in (%v): name one in TMPDIR, or set it to 0", err)
		} else {
			_, _ = file.Close(), os.Remove(file.Name())
		}
	}
	r.refuseTypos()
	return s, errors.Join(r.problems...)
}

// Names lists every variable that Load reads.
func Names() []string {
	var r reader
	read(&r)
	return r.known
}

func read(r *reader) *Settings {
	s := &Settings{
		LakeURL:     r.text("LAKE_URL"),
		S3:          readS3(r),
		Connect:     readConnect(r),
		Source:      readSource(r),
		Lease:       r.duration("LAKE_LEASE", 0, 100*time.Millisecond),
		Tables:      r.text("LAKE_TABLES"),
		Shorthand:   readShorthand(r),
		Registry:    r.secret("LAKE_SCHEMA_REGISTRY_URL"),
		MaskKey:     r.secret("LAKE_MASK_KEY"),
		Placeholder: r.text("LAKE_UNAVAILABLE_VALUE"), UnchangedHeader: r.text("LAKE_UNCHANGED_HEADER"),
		PublishNow:  r.oneOf("LAKE_PUBLISH", "later", "now") == "now",
		NoAuth:      r.oneOf("LAKE_AUTH", "token", "none") == "none",
		OpenTopics:  r.list("LAKE_OPEN_TOPICS"),
		Memory:      r.size("LAKE_MEMORY", defaultMemory(), minMemory),
		TimeBudget:  r.duration("LAKE_TIME_BUDGET", 50*time.Second, 100*time.Millisecond),
		MaxRequests: r.count("LAKE_MAX_REQUESTS", 256),
		Listen:      cmp.Or(r.text("LAKE_LISTEN"), "127.0.0.1:8082"),
		Linger:      r.duration("LAKE_LINGER", 5*time.Second, 0),
	}
	s.DiskCache = r.size("LAKE_DISK_CACHE", min(diskPerMemory*s.Memory, freeDisk(os.TempDir())/4), 0)
	s.LogLevel = parse(r, "LAKE_LOG_LEVEL", slog.LevelInfo, "debug, info, warn or error", func(text string) (level slog.Level, ok bool) {
		err := level.UnmarshalText([]byte(text))
		return level, err == nil
	})
	readers, writers := split(string(r.secret("LAKE_READ_TOKEN"))), split(string(r.secret("LAKE_WRITE_TOKEN")))
	named, err := access.Parse(r.secretText("LAKE_ACCESS"), slices.Concat(readers, writers))
	if err != nil {
		r.problems = append(r.problems, err)
	}
	s.Tokens, s.WriteToken = httpapi.NewTokens(readers, writers, named...), Secret(cmp.Or(writers...))
	return s
}

func readShorthand(r *reader) Shorthand {
	one := Shorthand{
		Name: r.text("HUDI_TABLE_NAME"), Path: r.text("HUDI_TABLE_PATH"), RecordKey: r.text("HUDI_RECORD_KEY"),
		PrecombineKey: r.text("HUDI_PRECOMBINE_KEY"), PartitionPath: r.text("HUDI_PARTITION_PATH"),
	}
	if one.Name == "" && one.Path != "" {
		one.Name = path.Base(one.Path)
	}
	if one.Name == "" && one != (Shorthand{}) {
		r.failf("HUDI_RECORD_KEY, HUDI_PRECOMBINE_KEY and HUDI_PARTITION_PATH describe one table: name it in HUDI_TABLE_NAME")
	}
	return one
}

const (
	minMemory = 64 << 20
	// diskPerMemory sizes the default disk cache.
	diskPerMemory = 4
)

// defaultMemory leaves a tenth of a container's limit to the watchdog. With no limit,
// the machine is shared with programs that we know nothing about.
func defaultMemory() int64 {
	const unlimited = 2 << 30
	system, err := memlimit.FromSystem()
	if err != nil {
		system = 2 * unlimited
	}
	if limit, err := memlimit.FromCgroup(); err == nil && limit < system {
		return max(int64(limit/10*9), minMemory)
	}
	return max(int64(min(system/2, unlimited)), minMemory)
}

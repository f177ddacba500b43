package testbed

// Engine names a Hudi reader that shares no code with cdclake.
type Engine string

// The engines. Spark's are named by their release of Hudi.
const (
	Spark102 Engine = "spark-1.0.2"
	Spark120 Engine = "spark-1.2.0"
	HudiRS   Engine = "hudi-rs"
)

// Reader is a running Engine.
type Reader struct {
	*Python
	Engine Engine
}

// StartReader returns at once; the first Read waits for the engine to start.
func StartReader(engine Engine, scratch string, store *MinIO) (*Reader, error) {
	python, err := StartPython(scratch, store, "internal/testbed/python/read.py", string(engine))
	return &Reader{python, engine}, err
}

// Query is a read of one table.
type Query struct {
	// Path is the table's folder or s3:// URL.
	Path string `json:"path"`
	// Kind is snapshot (the default), read_optimized, incremental or, on Spark, cdc.
	Kind string `json:"kind,omitempty"`
	AsOf string `json:"as_of,omitempty"`
	// After and Through bound an incremental or cdc query. hudi-rs takes only After.
	After   string `json:"after,omitempty"`
	Through string `json:"through,omitempty"`
}

// Read returns rows in no fixed order, without Hudi's meta columns. Values are as stored: dates count days and
// timestamps microseconds, decimals and floats that are not finite are strings, and bytes are base64.
// A cdc query gives op, ts_ms, before and after, with the images as Hudi renders them.
func (r *Reader) Read(q Query) (rows []map[string]any, err error) {
	err = r.Call(&rows, "read", q)
	return rows, err
}

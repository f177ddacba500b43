package testbed

// The engines that read Iceberg or Delta.
const (
	PyIceberg  Engine = "pyiceberg"
	Polars     Engine = "polars"
	DeltaRS    Engine = "delta-rs"
	DuckDB     Engine = "duckdb"
	ClickHouse Engine = "clickhouse"
	Spark      Engine = "spark"
)

// Route is a way to a table.
type Route string

// The routes. Feed is Delta's change data feed.
const (
	Iceberg Route = "iceberg"
	Catalog Route = "catalog"
	Delta   Route = "delta"
	Feed    Route = "feed"
)

// Routes lists the ways in which each engine reads a table's rows.
var Routes = map[Engine][]Route{
	PyIceberg: {Iceberg, Catalog}, Polars: {Iceberg, Delta}, DeltaRS: {Delta},
	DuckDB: {Iceberg, Catalog, Delta}, ClickHouse: {Iceberg, Delta}, Spark: {Iceberg, Catalog, Delta},
}

// ViewReader is a running engine that reads Iceberg or Delta.
type ViewReader struct {
	*Python
	Engine Engine
}

// StartViewReader returns at once; the first call waits for the engine to start.
func StartViewReader(engine Engine, scratch string, store *MinIO) (*ViewReader, error) {
	part, args := "readers", []string{string(engine)}
	if engine == Spark {
		jars, err := Part("formats")
		if err != nil {
			return nil, err
		}
		part, args = "python", append(args, jars)
	}
	python, err := StartPythonOf(part, scratch, store, "internal/testbed/python/engines.py", args...)
	return &ViewReader{python, engine}, err
}

// ViewQuery is a read of one table by one route.
type ViewQuery struct {
	// Path is the table's folder or s3:// URL in that format, or the catalog's URL.
	Path string `json:"path"`
	// Table and Token are for the catalog.
	Table string `json:"table,omitempty"`
	Token string `json:"token,omitempty"`
	// Where is a filter in SQL.
	Where string `json:"where,omitempty"`
	// Version is an Iceberg snapshot's id or a Delta version: the one to read, or the feed's first.
	Version *int64 `json:"version,omitempty"`
}

// Read returns rows in the form of [Reader.Read], except that ClickHouse gives text as bytes.
func (r *ViewReader) Read(route Route, q ViewQuery) (rows []map[string]any, err error) {
	err = r.Call(&rows, string(route), q)
	return rows, err
}

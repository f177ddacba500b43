// Package conformance holds cdclake against programs that owe it nothing: Spark with two releases of Hudi,
// hudi-rs, six readers of Iceberg and Delta, MinIO and the go command. Run it with `make conformance`,
// and Trino with `make engines`.
//
// The tests start the real binary and compare what cdc-query answers with what each
// reader finds in the files. A part that cannot be installed is a failure, never a skip.
package conformance

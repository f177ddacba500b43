package main

const duckDB = "DuckDB"

// tpch runs TestTPCH. That is a test because it links DuckDB, which the other suites do without.
func (b *bench) tpch() ([]figure, error) { return b.fromTest("tpch", "TestTPCH", "-tags=sql") }

// Package lakefmt is the vocabulary of a cdclake table: what goes in ([Batch],
// [Event]), what comes out ([Change], [Record]), its settings ([Config]) and
// its errors. It knows no HTTP, Kafka or Debezium.
//
// Package lake opens tables and acts on them, package schema encodes their
// rows, and package storage holds their bytes.
package lakefmt

// Package sim holds the proofs of the engine, run against package lake from the outside.
//
// A world is one table, some replicas, and actors that write, read, publish, compact and clean through
// them. It runs on the fake clock of testing/synctest. Every call to the store waits until the
// world's scheduler lets it through, one at a time, so a seed fixes the order of the calls,
// the replicas' clocks and the faults, and a run can be replayed.
//
// Some writes are published at once and some later, by goroutines of the replica's own or by whoever
// comes next. Some tables begin in format 1, and are upgraded while replicas of both kinds run.
//
// Four judges watch a world:
//
//   - The ledger takes down each commit's changes as it is made. Every answer to a
//     reader, however much later, must follow from the ledger.
//   - After each write or delete, package hudiread must see the rows of some commit, never an
//     older one than before, and at least the newest that any caller was told is published.
//   - So must the readers of package viewread, which know only Iceberg's rules or only Delta's.
//   - At the end, the model must explain the ledger and the answer to every request, by applying
//     the requests one at a time in some order that their timing allows.
//
// A life is a world whose table is also given savepoints, restored, renamed, copied and dropped: see life.go.
//
// To replay a seed and see each call:
//
//	go test ./shared/lakefmt/internal/sim -run 'TestSimulation$' -v -seeds 1 -from SEED -calls
package sim

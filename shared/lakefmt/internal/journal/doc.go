// Package journal is the commit protocol. It keeps a replica's view of a table's numbered,
// immutable entries, and appends to them. The store is the only coordination.
//
// # Invariants
//
//  1. Entry n+1 commits when its conditional create succeeds. There is no other commit point, and no rollback.
//  2. An entry's instant is above its predecessor's completion time, whatever the clocks say.
//  3. Nothing is written where Hudi's readers look until an entry calls for it. Publishing
//     follows from the entry, so anybody can finish it, and timeline files appear in journal order.
//  4. A checkpoint is written only of a published state.
//  5. An entry is deleted only once a later checkpoint has stood for [GraceLeases] leases by the store's
//     clock, and any other object only once the entry that freed it has.
//  6. A replica trusts its head for one lease after it last saw that no entry follows. Every write
//     that depends on the head must start and end within that time.
//
// By 5 and 6, a replica inside its lease cannot take a deleted entry for one not yet written, nor
// bring back a deleted file. One whose lease has lapsed, as after a stall, believes nothing until
// it has listed the checkpoints, which are the floor of the journal.
//
// # What a crash leaves
//
// Before the entry: uploads that nothing refers to. The cleaner bars their basis with a fence
// entry, and then deletes them. After the entry: a commit that is durable and not yet visible.
// The next writer or service publishes it. Neither blocks anybody.
package journal

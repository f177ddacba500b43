// Package journal is the commit protocol. It keeps a replica's view of a table's numbered,
// immutable entries, and appends to them. The store is the only coordination.
//
// The journal is the table. What other engines read is derived from it, by package publish.
//
// # Invariants
//
//  1. Entry n+1 commits when its conditional create succeeds. There is no other commit point, and no rollback.
//  2. An entry's instant is above its predecessor's completion time, whatever the clocks say.
//  3. Nothing is written where other engines look until an entry has decided its publication. The state
//     says all that is to be written, so anybody can finish it. Publications finish in the order of their
//     entries, so those engines always see a prefix of the commits.
//  4. A state is whole without any publication: it keeps the change sets that unfinished ones need, and
//     lists those publications. So a checkpoint may be written of any head.
//  5. An entry is deleted only once a later checkpoint has stood for [GraceLeases] leases by the store's
//     clock, and any other object only once the entry that freed it has, and all publications through that entry are finished.
//  6. A replica trusts its head for one lease after it last saw that no entry follows. Every write
//     that depends on the head must start and end within that time. A checkpoint is such a write.
//  7. A checkpoint is deleted before any entry from its version on.
//
// By 5 and 6, a replica inside its lease cannot take a deleted entry for one not yet written, nor bring
// back a deleted file or checkpoint. So the oldest checkpoint is a floor that never moves back, and by 7
// no entry above it is missing. A replica that finds, after writing an entry or a checkpoint, that it may
// have landed too late for that does not trust the write.
//
// A replica whose lease has lapsed needs that floor. If entry n+1 is absent, and after that a checkpoint at
// or below n is still there, then n was the head. That takes two reads. A release that wrote format 1 did not
// keep 7, so if the checkpoint is of that format, or is gone, the replica lists the journal instead.
//
// # What a crash leaves
//
// Before the entry: uploads that nothing refers to. The cleaner bars their basis with a fence entry,
// and then deletes them. After the entry: a commit that is durable, and that other engines do not
// see yet. The next writer or the compactor publishes it. Neither blocks anybody.
package journal

package upkeep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

const (
	// overdue is how many times pack_after a change set waits for company.
	overdue = 6
	// framesPerPack keeps the unit of reading well below the size of a pack.
	framesPerPack  = 64
	commitsPerPack = 10_000
)

// packable returns the oldest commits, if it is time to pack them. A lean change
// set is due when the timeline's window passes it, since until then it holds that window open.
func packable(s *state.State, now time.Time, force bool) (commits []*state.Commit, reason string) {
	policy, published := s.Config.Compact, state.CommitsThrough(s.Commits, s.PublishedThrough())
	if len(published) == 0 {
		return nil, "no published change set is unpacked"
	}
	olderThan := func(d time.Duration) []*state.Commit {
		return state.CommitsThrough(published, before(now, d))
	}
	commits, oldest := olderThan(policy.PackAfter), age(now, published[0].Instant)
	reason = fmt.Sprintf("%d change sets (pack_commits %d) are older than %s (pack_after), the oldest %s",
		len(commits), policy.PackCommits, policy.PackAfter, oldest)
	window := timelineWindow(s.Config)
	switch lapsed := olderThan(window); {
	case force:
		return published, reason
	case slices.ContainsFunc(lapsed, (*state.Commit).Lean):
		return olderThan(min(window, policy.PackAfter)), fmt.Sprintf("change sets older than %s (retain.timeline) need data files", window)
	case len(commits) >= policy.PackCommits || oldest >= overdue*policy.PackAfter:
		return commits, reason
	}
	return nil, reason
}

func (r *run) pack(ctx context.Context, s *state.State) error {
	commits, reason := packable(s, r.Now(), r.Force)
	if len(commits) == 0 {
		r.idle("pack", "%s", reason)
		return nil
	}
	if err := r.reserveRows(ctx, min(packedBytes(s, commits), int64(r.Limits.PackBytes))); err != nil {
		return err
	}
	for len(commits) > 0 {
		batch := commits[:min(len(commits), commitsPerPack)]
		commits = commits[len(batch):]
		err := r.do(lakefmt.Step{Task: "pack", Reason: reason, Files: len(batch)}, func(step *lakefmt.Step) (done bool, err error) {
			pack, err := r.writePack(ctx, s, batch)
			if err != nil {
				return false, err
			}
			step.Files, step.Bytes, commits = pack.Commits, pack.Size(), slices.Concat(batch[pack.Commits:], commits)
			done, err = happened(r.commit(ctx, s, pack, func(head *state.State) bool {
				return len(head.Commits) > 0 && head.Commits[0].Instant == pack.First
			}))
			if !done {
				commits = nil
			}
			return done, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// packedBytes is about what packing commits reads. Change sets are stored compressed, and lean ones need the data files.
func packedBytes(s *state.State, commits []*state.Commit) (bytes int64) {
	if slices.ContainsFunc(commits, (*state.Commit).Lean) {
		return s.StoredBytes()
	}
	const compression = 4
	for _, commit := range commits {
		bytes += compression * commit.Changes.Length
	}
	return bytes
}

// packer lays out a pack: frames that each hold whole change sets, then their directory.
type packer struct {
	body, payload []byte
	directory     []*state.Commit
	// framed counts the commits whose frame is in body.
	framed int
}

func (p *packer) add(commit state.Commit, changes []changeset.Change) {
	if commit.Lean() {
		commit.Images = changeset.Images{}
	}
	commit.Start = len(p.payload)
	p.payload = changeset.Append(p.payload, changes, commit.Images)
	commit.End = len(p.payload)
	p.directory = append(p.directory, &commit)
}

func (p *packer) flush() {
	start := len(p.body)
	p.body = frame.Append(p.body, frame.Small, p.payload)
	for _, commit := range p.directory[p.framed:] {
		commit.Changes = blob.Ref{Offset: int64(start), Length: int64(len(p.body) - start)}
	}
	p.payload, p.framed = p.payload[:0], len(p.directory)
}

// writePack uploads as many of commits as fit. Lean ones get their images, so that their data files can go.
func (r *run) writePack(ctx context.Context, s *state.State, commits []*state.Commit) (*state.Pack, error) {
	var p packer
	left := r.Limits.PackBytes
	lean := func(commit *state.Commit, _ *changeset.Change) bool { return commit.Lean() }
	for set, err := range r.History(s).Sets(ctx, stream.Values(commits), lean) {
		if err != nil {
			return nil, err
		}
		p.add(*set.Commit, set.Changes)
		if len(p.payload) >= r.Limits.PackBytes/framesPerPack {
			left -= len(p.payload)
			p.flush()
		}
		if left <= 0 {
			break
		}
	}
	p.flush()
	start := int64(len(p.body))
	body, err := frame.AppendJSON(p.body, frame.Small, p.directory)
	if err != nil {
		return nil, err
	}
	ref, err := r.Blobs.Upload(ctx, s.Version, body)
	n := len(p.directory)
	return &state.Pack{First: commits[0].Instant, Last: commits[n-1].Instant, Commits: n, Directory: ref.Slice(start, ref.Length-start)}, err
}

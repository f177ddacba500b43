package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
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
	if err := r.reserve(ctx, r.streamBytes(s.Rows(), s.Bytes())); err != nil {
		return err
	}
	// If runs keep dying here, this one begins with a small pack, and doubles the size with each that it finishes.
	size := r.Limits.PackBytes
	if packIsStuck(s, s.Figures.LastCompaction.Time()) {
		size = max(size/framesPerPack, 1)
	}
	for ; len(commits) > 0; size = min(2*size, r.Limits.PackBytes) {
		batch := commits[:min(len(commits), commitsPerPack)]
		commits = commits[len(batch):]
		err := r.do(lakefmt.Step{Task: "pack", Reason: reason, Files: len(batch)}, func(step *lakefmt.Step) (done bool, err error) {
			pack, err := r.writePack(ctx, s, batch, size, nil)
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

// packer lays out a pack: frames, then their directory. Small change sets share a frame, and a large one has frames of its own.
type packer struct {
	out        *stream.Buffer
	frameBytes int
	// payload is the open frame, and compressed is space for closing it.
	payload, compressed []byte
	directory           []*state.Commit
	// placed counts the commits that know their frames. start is where those of the others begin.
	placed int
	start  int64
	// size counts the change sets before compression.
	size int
}

func (p *packer) add(ctx context.Context, set history.Set) {
	whole := int64(len(set.Changes)) == set.Total() && changeset.Size(set.Changes, changeset.Images{}) <= p.frameBytes
	if set.First == 0 {
		if !whole {
			p.place()
		}
		commit := *set.Commit
		if commit.Lean() {
			commit.Images = changeset.Images{}
		}
		p.directory = append(p.directory, &commit)
	}
	commit := p.directory[len(p.directory)-1]
	if whole {
		commit.Start = len(p.payload)
		p.payload = changeset.Append(p.payload, set.Changes, commit.Images)
		commit.End = len(p.payload)
		if len(p.payload) >= p.frameBytes {
			p.place()
		}
		return
	}
	for _, piece := range changeset.Pieces(set.Changes, p.frameBytes) {
		if changeset.Large(ctx, piece) {
			changeset.WriteLarge(p.out.Add, &piece[0], commit.Images)
			p.size += changeset.Size(piece, commit.Images)
			continue
		}
		p.payload = changeset.Append(slices.Grow(p.payload, changeset.Size(piece, commit.Images)), piece, commit.Images)
		p.endFrame()
	}
	if set.Ends() {
		p.place()
	}
}

func (p *packer) endFrame() {
	if len(p.payload) > 0 {
		p.compressed = frame.Append(p.compressed, frame.Small, p.payload)
		p.out.Add(p.compressed)
		p.size += len(p.payload)
		p.payload, p.compressed = spare.Reuse(p.payload), spare.Reuse(p.compressed)
	}
}

// place gives the commits that lack them the frames since the last call.
func (p *packer) place() {
	p.endFrame()
	for _, commit := range p.directory[p.placed:] {
		commit.Changes = blob.Ref{Offset: p.start, Length: p.out.Size() - p.start}
	}
	p.placed, p.start = len(p.directory), p.out.Size()
}

// writePack uploads commits until they come to size. Lean ones get their images, so that their data files can go.
// Unless edit is nil, it may change each set first.
func (r *run) writePack(ctx context.Context, s *state.State, commits []*state.Commit, size int, edit func(history.Set) error) (*state.Pack, error) {
	p := packer{out: stream.NewBuffer(ctx), frameBytes: min(r.Limits.PackBytes/framesPerPack, r.Limits.FrameBytes())}
	defer p.out.Close()
	lean := func(commit *state.Commit, _ *changeset.Change) bool { return commit.Lean() }
	for set, err := range r.History(s).Sets(ctx, stream.Values(commits), history.Selection{Whole: lean}) {
		if err == nil && edit != nil {
			err = edit(set)
		}
		if err != nil {
			return nil, err
		}
		p.add(ctx, set)
		// A pack ends at a new key, so that the changes before it can be deleted by themselves.
		if (p.size >= size || set.Instant == s.Rekeyed()) && set.Ends() {
			break
		}
	}
	p.place()
	directory, err := frame.AppendJSON(nil, frame.Small, p.directory)
	p.out.Adopt(directory)
	if err := cmp.Or(err, p.out.Finish(nil)); err != nil {
		return nil, err
	}
	ref, err := r.Blobs.UploadFrom(ctx, s.Version, p.out)
	n := len(p.directory)
	return &state.Pack{First: commits[0].Instant, Last: commits[n-1].Instant, Commits: n, Directory: ref.Slice(p.start, ref.Length-p.start)}, err
}

package placement_test

import (
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newPlacer() *placement.Placer {
	return placement.New(&state.State{
		Version: 1,
		Groups: []*state.Group{
			{ID: 1, Partition: "p=long", Retired: 5}, {ID: 2, Partition: "p=gone", Retired: 5, Dropped: true}, {ID: 3, Partition: "p=long", Bytes: 90},
		},
		Successors: []state.Succession{{From: 1, To: 3}},
	}, placement.Limits{GroupSize: 100, MaxPath: 5}, 0)
}

func TestNewKeysFillTheNewestGroupAndThenANewOne(t *testing.T) {
	p := newPlacer()
	into := must(p.Partition("p=long"))
	first := must(p.GroupFor(into))
	first.Grown = 10
	if second := must(p.GroupFor(into)); first.ID != 3 || second.Stored != nil || second.Partition != into {
		t.Errorf("got %+v and then %+v", first, second)
	}
	p = newPlacer()
	p.NewGroupsOnly = true
	if g := must(p.GroupFor(must(p.Partition("p=long")))); g.Stored != nil {
		t.Errorf("got stored group %d", g.ID)
	}
}

func TestHolderFollowsClusteringAndDrops(t *testing.T) {
	if p := newPlacer(); p.Holder(1, nil) != p.Holder(3, nil) || p.Holder(3, nil).ID != 3 || p.Holder(2, nil) != nil {
		t.Errorf("got %+v, %+v and %+v", p.Holder(1, nil), p.Holder(2, nil), p.Holder(3, nil))
	}
}

func TestOnlyANewPathCanBeTooLong(t *testing.T) {
	for path, want := range map[string]bool{"p=new": true, "p=long": true, "p=gone": false} {
		if _, err := newPlacer().Partition(path); (err == nil) != want {
			t.Errorf("%s gives %v", path, err)
		}
	}
}

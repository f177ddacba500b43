package changeset

import (
	"reflect"
	"slices"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// moves has a row that changes group twice, one that is deleted, and one that comes and goes.
func moves() []Change {
	return []Change{
		{Op: 'u', Superseded: true, Key: []byte("a"), Before: []byte("a0"), After: []byte("a1"), From: 1, To: 2, Origin: 1, Previous: 7},
		{Op: 'u', Repeat: true, Key: []byte("a"), Before: []byte("a1"), After: []byte("a2"), From: 2, To: 3, Origin: 1, Previous: 7},
		{Op: 'd', Key: []byte("b"), Source: []byte("{}"), Before: []byte("b0"), From: 3, Origin: 3, Previous: 8},
		{Op: 'i', Superseded: true, Key: []byte("c"), After: []byte("c0"), To: 3},
		{Op: 'd', Repeat: true, Key: []byte("c"), Before: []byte("c0"), From: 3},
	}
}

func TestLeanSetsKeepWhatNoDataFileHas(t *testing.T) {
	got, err := Decode(nil, Append(nil, moves(), ImagesOf(lakefmt.OpKeyOnly)))
	want := moves()
	want[0].Before, want[1].After, want[2].Before = nil, nil, nil
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestStagedImagesComeBack(t *testing.T) {
	got, err := Decode(nil, Append(nil, moves(), ImagesOf(lakefmt.DataBefore)))
	if err == nil {
		err = Unstage(got, Stage(moves(), nil))
	}
	if err != nil || !reflect.DeepEqual(got, moves()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestALargeChangeIsAPieceByItself(t *testing.T) {
	changes := make([]Change, 6)
	changes[3].After = make([]byte, 1000)
	var got []int
	for _, piece := range Pieces(changes, 2*Size(changes[:1], Images{})) {
		got = append(got, len(piece))
	}
	if !slices.Equal(got, []int{2, 1, 1, 2}) {
		t.Errorf("the pieces have %v changes", got)
	}
}

func TestFilesHoldTheNetEffect(t *testing.T) {
	got := map[uint64][]string{}
	for id, file := range Files(moves(), nil) {
		for _, record := range file.Records {
			got[id] = append(got[id], string(record.Key)+"="+string(record.Row))
		}
	}
	if want := map[uint64][]string{1: {"a="}, 3: {"a=a2", "b=", "c="}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Append(nil, moves(), Images{}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		changes, err := Decode(nil, payload)
		if err != nil {
			return
		}
		again, err := Decode(nil, Append(nil, changes, Images{}))
		if err != nil || !slices.EqualFunc(changes, again, func(a, b Change) bool { return reflect.DeepEqual(a, b) }) {
			t.Errorf("%+v comes back as %+v, %v", changes, again, err)
		}
	})
}

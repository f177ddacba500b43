package blob

import (
	"cmp"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Gathers reports whether the store reads only what Gather asks for, and not all that lies between.
func (s *Store) Gathers() bool {
	_, ok := s.Store.(storage.Gatherer)
	return ok
}

// Gather reads rising ranges of an object in one request. The bytes are valid during the call of use.
func (s *Store) Gather(ctx context.Context, object string, ranges []storage.Range, use func(i int, b []byte) error) error {
	if gatherer, ok := s.Store.(storage.Gatherer); ok {
		var refused error
		err := gatherer.Gather(ctx, object, ranges, func(i int, b []byte) error {
			refused = use(i, b)
			return refused
		})
		return cmp.Or(refused, ReadFailure(object, err))
	}
	all, err := s.Read(ctx, Ref{object, ranges[0].Offset, extent(ranges)})
	for i := 0; err == nil && i < len(ranges); i++ {
		err = use(i, all[ranges[i].Offset-ranges[0].Offset:][:ranges[i].Length])
	}
	return err
}

// Sections makes up to maxFetches requests at once, each of up to fetchBytes or one range, and in all of about a window.
const (
	maxFetches = 8
	fetchBytes = 2 << 20
)

// A fetch is one request, for the ranges from first up to end, or one range that is cached.
type fetch struct {
	first, end int
	data       []byte
	cached     bool
}

// Sections is Gather for large ranges, of which it joins only those that touch. Unless the store gathers, it caches
// those that use accepts, and says so when they come again. A range past the end comes short, and errors pass through.
func (s *Store) Sections(ctx context.Context, object string, ranges []storage.Range, use func(i int, b []byte, accepted bool) error) error {
	if gatherer, ok := s.Store.(storage.Gatherer); ok {
		return gatherer.Gather(ctx, object, ranges, func(i int, b []byte) error { return use(i, b, false) })
	}
	key := func(i int) cache.Key { return cache.Key{Space: s.space.Load(), Object: object, Part: ranges[i].Offset} }
	for next := 0; next < len(ranges); {
		fetches := s.planFetches(ranges, next, account.From(ctx).Window(), key)
		err := stream.Parallel(ctx, len(fetches), len(fetches), func(ctx context.Context, i int) (err error) {
			if f := &fetches[i]; !f.cached {
				f.data, err = s.GetRange(ctx, object, ranges[f.first].Offset, extent(ranges[f.first:f.end]))
			}
			return err
		})
		for _, f := range fetches {
			for ; err == nil && next < f.end; next++ {
				section := f.data[:min(ranges[next].Length, int64(len(f.data)))]
				f.data = f.data[len(section):]
				if err = use(next, section, f.cached); err != nil || f.cached {
					continue
				}
				if f.end-f.first > 1 {
					section = paging.Clone(section)
				}
				s.cache.Sections.Put(key(next), section, int64(len(section)))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// planFetches returns one round of fetches, from a range on.
func (s *Store) planFetches(ranges []storage.Range, from int, size int64, key func(int) cache.Key) (fetches []fetch) {
	for i, requests := from, 0; i < len(ranges) && size > 0; i++ {
		size -= ranges[i].Length
		switch data, cached := s.cache.Sections.Get(key(i)).([]byte); {
		case cached:
			fetches = append(fetches, fetch{i, i + 1, data, true})
		case i > from && joins(&fetches[len(fetches)-1], ranges):
			fetches[len(fetches)-1].end++
		case requests == maxFetches:
			return fetches
		default:
			fetches, requests = append(fetches, fetch{first: i, end: i + 1}), requests+1
		}
	}
	return fetches
}

// joins reports whether a fetch can take the next range too.
func joins(f *fetch, ranges []storage.Range) bool {
	last := ranges[f.end-1]
	return !f.cached && last.Offset+last.Length == ranges[f.end].Offset && extent(ranges[f.first:f.end+1]) <= fetchBytes
}

// extent is the length of a range that covers rising ones.
func extent(ranges []storage.Range) int64 {
	last := ranges[len(ranges)-1]
	return last.Offset + last.Length - ranges[0].Offset
}

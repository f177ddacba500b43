// Package blob reads and writes the immutable byte ranges that a journal refers to.
package blob

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Private is the folder of all objects that other engines do not look for.
const Private = ".hoodie/cdclake/"

const uploadFolder = Private + "uploads/"

// Requests is how many calls one task has in flight at the store.
const Requests = 32

// Ref is a range of an object. While an object is being built, an empty Object means that one.
type Ref struct {
	Object string `json:"object,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Length int64  `json:"length"`
}

// Slice returns a part of the range.
func (r Ref) Slice(offset, length int64) Ref { return Ref{r.Object, r.Offset + offset, length} }

// Store is one table's folder, with the replica's cache in front of it.
type Store struct {
	storage.Store
	cache  Caches
	space  atomic.Uint64
	lease  time.Duration
	random func() uint64
}

// Caches are a replica's. Sections of data files are large and many, so they
// have a cache of their own, where they cannot push out what every commit needs.
type Caches struct{ Objects, Sections *cache.Objects }

var spaces atomic.Uint64

// NewStore wraps a store that is rooted at a table's folder. No write takes longer than lease.
func NewStore(store storage.Store, caches Caches, lease time.Duration, random func() uint64) *Store {
	s := &Store{Store: store, cache: caches, lease: lease, random: random}
	s.Forget()
	return s
}

// Forget abandons what is cached, for when another table has taken the folder.
func (s *Store) Forget() { s.space.Store(spaces.Add(1)) }

// Cached returns what Keep was given for a part of an object, or nil.
func (s *Store) Cached(object string, part int64) any {
	return s.cache.Objects.Get(cache.Key{Space: s.space.Load(), Object: object, Part: part})
}

// Keep caches a value that was derived from an object, by the offset that it starts at.
func (s *Store) Keep(object string, part int64, value any, size int64) {
	s.cache.Objects.Put(cache.Key{Space: s.space.Load(), Object: object, Part: part}, value, size)
}

// CouldKeep reports whether so many bytes would leave most of the cache to others.
func (s *Store) CouldKeep(size int64) bool { return size <= s.cache.Objects.Budget()/4 }

const wholeObject = -1

// Remember caches a whole object.
func (s *Store) Remember(object string, body []byte) {
	s.Keep(object, wholeObject, body, int64(cap(body)))
}

// Recall returns a range if its object is remembered, or else nil.
func (s *Store) Recall(ref Ref) []byte {
	body, _ := s.Cached(ref.Object, wholeObject).([]byte)
	if ref.Offset+ref.Length > int64(len(body)) {
		return nil
	}
	return body[ref.Offset:][:ref.Length:ref.Length]
}

// Read returns a range, which must not be changed.
func (s *Store) Read(ctx context.Context, ref Ref) ([]byte, error) {
	if b := s.Recall(ref); b != nil {
		return b, nil
	}
	b, err := s.GetRange(ctx, ref.Object, ref.Offset, ref.Length)
	if err == nil && int64(len(b)) != ref.Length {
		return nil, Damaged(ref.Object, errCutShort)
	}
	return b, ReadFailure(ref.Object, err)
}

// Open returns the payload of a range that is one frame.
func (s *Store) Open(ctx context.Context, ref Ref) ([]byte, error) {
	b, err := s.Read(ctx, ref)
	if err != nil {
		return nil, err
	}
	payload, err := frame.Open(b)
	return payload, Damaged(ref.Object, err)
}

// OpenJSON decodes a range that [frame.AppendJSON] made.
func (s *Store) OpenJSON(ctx context.Context, ref Ref, into any) error {
	b, err := s.Read(ctx, ref)
	if err != nil {
		return err
	}
	return Damaged(ref.Object, frame.OpenJSON(b, into))
}

// Put creates an object whose key fixes its content, so that finding it there is a success.
func (s *Store) Put(ctx context.Context, key string, body []byte) error {
	return s.put(ctx, key, func(ctx context.Context) error { return s.Create(ctx, key, body) })
}

// WithLease returns the context for a write.
func (s *Store) WithLease(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.lease)
}

func (s *Store) put(ctx context.Context, key string, create func(context.Context) error) error {
	ctx, cancel := s.WithLease(ctx)
	defer cancel()
	if err := create(ctx); err != nil && !errors.Is(err, storage.ErrExists) {
		return fmt.Errorf("write %s: %w", key, err)
	}
	return nil
}

// CreateFrom is Create for content that need not be in memory.
func (s *Store) CreateFrom(ctx context.Context, key string, body storage.Body) error {
	return storage.CreateFrom(ctx, s.Store, key, body)
}

// PutFrom is Put for such content.
func (s *Store) PutFrom(ctx context.Context, key string, body storage.Body) error {
	return s.put(ctx, key, func(ctx context.Context) error { return s.CreateFrom(ctx, key, body) })
}

// UploadFrom is Upload for such content.
func (s *Store) UploadFrom(ctx context.Context, basis lakefmt.Version, body storage.Body) (Ref, error) {
	ref := s.Name(basis, body.Size())
	return ref, s.PutFrom(ctx, ref.Object, body)
}

// Upload stores body under a new name. basis is the journal version that the caller has seen:
// the cleaner removes an upload only after it has barred entries with so old a basis.
func (s *Store) Upload(ctx context.Context, basis lakefmt.Version, body []byte) (Ref, error) {
	ref := s.Name(basis, int64(len(body)))
	return ref, s.Put(ctx, ref.Object, body)
}

// Name is the first half of Upload, for callers that name several uploads and Put them at once.
func (s *Store) Name(basis lakefmt.Version, size int64) Ref {
	return Ref{Object: uploadKey(basis, s.random()), Length: size}
}

// UploadJSON uploads what [frame.AppendJSON] makes of v.
func (s *Store) UploadJSON(ctx context.Context, basis lakefmt.Version, v any) (Ref, error) {
	body, err := frame.AppendJSON(nil, frame.Small, v)
	if err != nil {
		return Ref{}, err
	}
	return s.Upload(ctx, basis, body)
}

func uploadKey(basis lakefmt.Version, unique uint64) string {
	return fmt.Sprintf("%s%020d-%016x", uploadFolder, basis, unique)
}

// ParseUpload returns the basis in an upload's key.
func ParseUpload(key string) (basis lakefmt.Version, ok bool) {
	name, ok := strings.CutPrefix(key, uploadFolder)
	if !ok {
		return 0, false
	}
	var unique uint64
	_, err := fmt.Sscanf(name, "%d-%x", &basis, &unique)
	return basis, err == nil && key == uploadKey(basis, unique)
}

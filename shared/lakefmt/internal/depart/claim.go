package depart

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// The claims on a name lie in a folder of the lake's root, where the listing of the tables shows them at no cost.
// They are numbered, and the highest counts. An empty one is a release.
const claimPrefix = ".leaving."

// ParseClaimFolder returns the table that a folder of the lake's root has claims on.
func ParseClaimFolder(key string) (name string, ok bool) {
	name, ok = strings.CutPrefix(key, claimPrefix)
	name, isFolder := strings.CutSuffix(name, "/")
	return name, ok && isFolder
}

// claim is the lake's store, for the one process that may move or delete a name's objects.
// It renews itself as it is used, and lets no write outlast it.
type claim struct {
	storage.Store
	lake   *Lake
	folder string

	// mu guards the rest, and is never held across a request.
	mu       sync.Mutex
	renewing bool
	number   int
	// began is before the newest claim was written, by both clocks.
	began, beganWall time.Time
}

// waitError says how long it will be until the next step may be taken.
type waitError struct {
	time.Duration
	why string
}

func (e *waitError) Error() string { return e.why }

var errLapsed = lakefmt.Errorf(lakefmt.ErrRetry, "the work stalled for longer than a lease, and another process may have taken it over: try again")

func (c *claim) key(number int) string { return fmt.Sprintf("%s%010d", c.folder, number) }

// claim fails with a waitError while another process has the name.
func (l *Lake) claim(ctx context.Context, name string) (*claim, error) {
	c := &claim{Store: l.Store, lake: l, folder: claimPrefix + name + "/"}
	objects, err := l.Store.List(ctx, storage.Listing{Folder: c.folder})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", c.folder, err)
	}
	var newest storage.Object
	for _, object := range objects {
		if number, err := strconv.Atoi(strings.TrimPrefix(object.Key, c.folder)); err == nil {
			c.number, newest = number, object
		}
	}
	busy := &waitError{l.Lease / 30, "another process is at it, or was until a moment ago"}
	if newest.Size > 0 {
		now, err := c.storeTime(ctx)
		if err != nil {
			return nil, err
		}
		if now.Sub(newest.Modified) < l.patience() {
			return nil, busy
		}
	}
	err = c.extend(ctx, l.Lease)
	if errors.Is(err, storage.ErrExists) {
		return nil, busy
	}
	return c, err
}

// storeTime reads the store's clock, the only one that all replicas share.
func (c *claim) storeTime(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, c.lake.Lease)
	defer cancel()
	key := fmt.Sprintf("%sclock-%016x", c.folder, c.lake.Random())
	if err := c.Store.Create(ctx, key, nil); err != nil && !errors.Is(err, storage.ErrExists) {
		return time.Time{}, fmt.Errorf("write %s: %w", key, err)
	}
	object, err := c.Stat(ctx, key)
	if errors.Is(err, storage.ErrNotFound) {
		return time.Time{}, &waitError{why: "another process has just finished"}
	}
	return object.Modified, errors.Join(err, c.Store.Delete(ctx, key))
}

func (c *claim) extend(ctx context.Context, within time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	began, beganWall := time.Now(), c.lake.Now().Round(0)
	if err := c.Store.Create(ctx, c.key(c.number+1), []byte("held")); err != nil {
		return fmt.Errorf("write %s: %w", c.key(c.number+1), err)
	}
	c.number, c.began, c.beganWall = c.number+1, began, beganWall
	return nil
}

// left goes by the clock that has run further: the monotonic one stands still while a machine is suspended.
func (c *claim) left() time.Duration {
	return c.lake.Lease - max(time.Since(c.began), c.lake.Now().Round(0).Sub(c.beganWall))
}

// do runs a request with the end of the claim as its deadline.
func (c *claim) do(ctx context.Context, request func(context.Context) error) error {
	c.mu.Lock()
	left := c.left()
	due := left > 0 && left < c.lake.Lease*5/6 && !c.renewing
	c.renewing = c.renewing || due
	c.mu.Unlock()
	if due {
		left = c.renew(ctx, left)
	}
	if left <= 0 {
		return errLapsed
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	return request(ctx)
}

// renew returns what is left of the claim. If it fails, that runs out.
func (c *claim) renew(ctx context.Context, left time.Duration) time.Duration {
	next := claim{Store: c.Store, lake: c.lake, folder: c.folder, number: c.number}
	err := next.extend(ctx, left)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewing = false
	if err == nil {
		c.number, c.began, c.beganWall = next.number, next.began, next.beganWall
	}
	return c.left()
}

// release lets the next process begin at once. If it fails, that one waits for the claim to end.
func (c *claim) release(ctx context.Context) {
	_ = c.do(context.WithoutCancel(ctx), func(ctx context.Context) error { return c.Store.Create(ctx, c.key(c.number+1), nil) })
}

// remove deletes the name's claims, oldest first, so that the highest counts to the end.
func (c *claim) remove(ctx context.Context) error {
	return c.do(ctx, func(ctx context.Context) error {
		objects, err := c.List(ctx, storage.Listing{Folder: c.folder})
		for i := 0; err == nil && i < len(objects); i++ {
			err = c.Store.Delete(ctx, objects[i].Key)
		}
		return err
	})
}

// GetRange keeps the claim alive while a large object is read.
func (c *claim) GetRange(ctx context.Context, key string, offset, length int64) (body []byte, err error) {
	err = c.do(ctx, func(ctx context.Context) error {
		body, err = c.Store.GetRange(ctx, key, offset, length)
		return err
	})
	return body, err
}

func (c *claim) Create(ctx context.Context, key string, body []byte) error {
	return c.do(ctx, func(ctx context.Context) error { return c.Store.Create(ctx, key, body) })
}

func (*claim) Streams(storage.Store) bool { return true }

func (c *claim) CreateFrom(ctx context.Context, key string, body storage.Body) error {
	return c.do(ctx, func(ctx context.Context) error { return storage.CreateFrom(ctx, c.Store, key, body) })
}

func (c *claim) Delete(ctx context.Context, key string) error {
	return c.do(ctx, func(ctx context.Context) error { return c.Store.Delete(ctx, key) })
}

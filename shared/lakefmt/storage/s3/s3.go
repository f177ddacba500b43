// Package s3 is a store in a bucket of Amazon S3, or of any service that speaks
// its protocol and honours If-None-Match on PUT.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const (
	defaultWait = 10 * time.Second
	// idleConnections covers a commit that publishes to many partitions at once.
	idleConnections = 128
	pageSize        = 1000
)

// Store implements [storage.Store].
type Store struct {
	client            minio.Core
	bucket, prefix    string
	anonymous         bool
	timeout, patience time.Duration
}

// Open checks the configuration and makes no request.
func Open(c Config) (*Store, error) {
	if err := s3utils.CheckValidBucketName(c.Bucket); err != nil {
		return nil, fmt.Errorf("bucket %q: %w", c.Bucket, err)
	}
	s := &Store{bucket: c.Bucket, timeout: cmp.Or(c.Timeout, defaultWait), patience: cmp.Or(c.Patience, defaultWait)}
	if prefix := strings.Trim(c.Prefix, "/"); prefix != "" {
		if err := storage.Admit(context.Background(), prefix); err != nil {
			return nil, fmt.Errorf("folder in bucket %s: %w", c.Bucket, err)
		}
		if len(prefix) >= maxPrefix {
			return nil, fmt.Errorf("folder in bucket %s has %d bytes, which leaves no room for a table's keys: choose one of under %d: %w",
				c.Bucket, len(prefix), maxPrefix, storage.ErrBadKey)
		}
		s.prefix = prefix + "/"
	}
	endpoint, err := c.endpoint()
	if err != nil {
		return nil, err
	}
	provider, err := c.provider(endpoint)
	if err != nil {
		return nil, err
	}
	// The client's own retries miss 409s and bodies that break off, so call does them all.
	options := &minio.Options{Secure: endpoint.Scheme == "https", Region: c.Region, MaxRetries: 1}
	if !s3utils.IsAmazonEndpoint(*endpoint) {
		options.Region = cmp.Or(c.Region, "us-east-1")
	}
	transport, err := minio.DefaultTransport(options.Secure)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = idleConnections
	options.Transport = transport
	if c.Counter != nil {
		options.Transport = countingTransport{transport, c.Counter}
	}
	s.anonymous = provider == nil
	if !s.anonymous {
		options.Creds = credentials.New(markedProvider{provider, transport})
	}
	s.client.Client, err = minio.New(endpoint.Host, options)
	return s, err
}

// Get implements [storage.Store].
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	return s.get(ctx, key, minio.GetObjectOptions{})
}

// GetRange implements [storage.Store].
func (s *Store) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	if err := storage.CheckRange(key, offset, length); err != nil {
		return nil, err
	}
	if length == 0 { // HTTP has no empty range.
		_, err := s.Stat(ctx, key)
		return nil, err
	}
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+min(length, math.MaxInt64-offset)-1))
	body, err := s.get(ctx, key, options)
	if errors.Is(err, errPastEnd) {
		return nil, nil
	}
	return body, err
}

func (s *Store) get(ctx context.Context, key string, options minio.GetObjectOptions) ([]byte, error) {
	if err := storage.Admit(ctx, key); err != nil {
		return nil, err
	}
	return call(ctx, s, "read", key, func(ctx context.Context, allow func(int64)) ([]byte, error) {
		reader, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+key, options)
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		allow(info.Size)
		if info.Size < 0 {
			return io.ReadAll(reader)
		}
		body := paging.Make(int(info.Size))
		_, err = io.ReadFull(reader, body)
		return body, err
	})
}

// Stat implements [storage.Store].
func (s *Store) Stat(ctx context.Context, key string) (storage.Object, error) {
	if err := storage.Admit(ctx, key); err != nil {
		return storage.Object{}, err
	}
	return call(ctx, s, "stat", key, func(ctx context.Context, _ func(int64)) (storage.Object, error) {
		info, err := s.client.StatObject(ctx, s.bucket, s.prefix+key, minio.StatObjectOptions{})
		if isUnexplained(err) {
			info, err = s.statByGet(ctx, key)
		}
		return storage.Object{Key: key, Size: info.Size, Modified: info.LastModified}, err
	})
}

// statByGet reads only the answer's header.
func (s *Store) statByGet(ctx context.Context, key string) (minio.ObjectInfo, error) {
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+key, minio.GetObjectOptions{})
	if err == nil {
		_ = body.Close()
	}
	return info, err
}

// Create implements [storage.Store].
func (s *Store) Create(ctx context.Context, key string, body []byte) error {
	return s.CreateFrom(ctx, key, bytes.NewReader(body))
}

// Streams implements [storage.Streamer].
func (s *Store) Streams(self storage.Store) bool { return self == s }

// CreateFrom implements [storage.Streamer]. It is always one PUT, since several stores
// ignore the condition on a multipart upload.
func (s *Store) CreateFrom(ctx context.Context, key string, body storage.Body) error {
	if err := storage.Admit(ctx, key); err != nil {
		return err
	}
	// A CRC guards the body on its way at a fraction of the cost of signing it.
	crc := minio.ChecksumCRC32C
	sum, err := crc.ChecksumReader(storage.Reader(body))
	if err != nil {
		return fmt.Errorf("read the content of %s: %w", key, err)
	}
	options := minio.PutObjectOptions{DisableContentSha256: true, UserMetadata: map[string]string{crc.Key(): sum.Encoded()}}
	options.SetMatchETagExcept("*")
	_, err = call(ctx, s, "create", key, func(ctx context.Context, allow func(int64)) (minio.UploadInfo, error) {
		allow(body.Size())
		return s.client.PutObject(ctx, s.bucket, s.prefix+key, storage.Reader(body), body.Size(), "", "", options)
	})
	return err
}

// Delete implements [storage.Store].
func (s *Store) Delete(ctx context.Context, key string) error {
	if err := storage.Admit(ctx, key); err != nil {
		return err
	}
	_, err := call(ctx, s, "delete", key, func(ctx context.Context, _ func(int64)) (struct{}, error) {
		return struct{}{}, s.client.RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	return err
}

// List implements [storage.Store].
func (s *Store) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	if err := q.Admit(ctx); err != nil {
		return nil, err
	}
	options := minio.ListObjectsOptions{Prefix: s.prefix + q.Folder, Recursive: !q.Shallow, FetchOwner: new(false)}
	if q.After > q.Folder {
		if !strings.HasPrefix(q.After, q.Folder) {
			return nil, nil
		}
		options.StartAfter = s.prefix + q.After
	}
	if !q.Shallow {
		options.MaxKeys = min(q.Limit, pageSize)
	}
	return call(ctx, s, "list", q.Folder, func(ctx context.Context, allow func(int64)) ([]storage.Object, error) {
		var answer []storage.Object
		for info := range s.client.ListObjectsIter(ctx, s.bucket, options) {
			if info.Err != nil {
				return nil, info.Err
			}
			allow(0)
			key := strings.TrimPrefix(info.Key, s.prefix)
			// Consoles stand for an empty folder by an object whose key ends in a slash.
			if marker := key == q.Folder || !q.Shallow && strings.HasSuffix(key, "/"); !marker && key > q.After {
				answer = append(answer, storage.Object{Key: key, Size: info.Size, Modified: info.LastModified})
			}
			if !q.Shallow && q.Full(answer) {
				break
			}
		}
		// A page gives its subfolders after its objects, so a shallow listing is cut only once it is whole.
		slices.SortFunc(answer, func(a, b storage.Object) int { return strings.Compare(a.Key, b.Key) })
		if q.Full(answer) {
			answer = answer[:q.Limit]
		}
		return answer, ctx.Err() // The iterator may end early, without an error, when ctx does.
	})
}

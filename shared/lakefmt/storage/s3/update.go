package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Location implements [storage.Locator].
func (s *Store) Location() string { return strings.TrimSuffix("s3://"+s.bucket+"/"+s.prefix, "/") }

// tagged is an object's content with its ETag.
type tagged struct {
	body []byte
	etag string
}

// Update implements [storage.Updater], with If-Match on PUT. It loses a round only to an update that has succeeded.
func (s *Store) Update(ctx context.Context, key string, change func(present []byte) []byte) error {
	for {
		if err := storage.Admit(ctx, key); err != nil {
			return err
		}
		present, err := s.getTagged(ctx, key)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
		next := change(present.body)
		if next == nil {
			return nil
		}
		if present.body == nil {
			err = s.Create(ctx, key, next)
		} else {
			err = s.replace(ctx, key, present.etag, next)
		}
		if !errors.Is(err, storage.ErrExists) && !errors.Is(err, storage.ErrNotFound) {
			return err
		}
	}
}

func (s *Store) getTagged(ctx context.Context, key string) (tagged, error) {
	return call(ctx, s, "read", key, func(ctx context.Context, _ func(int64)) (tagged, error) {
		reader, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+key, minio.GetObjectOptions{})
		if err != nil {
			return tagged{}, err
		}
		defer reader.Close()
		body, err := io.ReadAll(reader)
		return tagged{body, info.ETag}, err
	})
}

func (s *Store) replace(ctx context.Context, key, etag string, body []byte) error {
	crc := minio.ChecksumCRC32C
	options := minio.PutObjectOptions{DisableContentSha256: true, UserMetadata: map[string]string{crc.Key(): crc.ChecksumBytes(body).Encoded()}}
	options.SetMatchETag(etag)
	_, err := call(ctx, s, "update", key, func(ctx context.Context, _ func(int64)) (minio.UploadInfo, error) {
		return s.client.PutObject(ctx, s.bucket, s.prefix+key, bytes.NewReader(body), int64(len(body)), "", "", options)
	})
	return err
}

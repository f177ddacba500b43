package testbed

import (
	"context"
	"path/filepath"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

// Every MinIO of the testbed has this bucket and these keys.
const (
	Bucket    = "lake"
	AccessKey = "testbed"
	SecretKey = "testbed-secret"
	Region    = "us-east-1"
)

// MinIO is a running object store.
type MinIO struct {
	*Process
	// Endpoint is its URL.
	Endpoint string
}

// StartMinIO starts a server that keeps its objects in dir.
func StartMinIO(dir string) (*MinIO, error) {
	part, err := Part("minio")
	if err != nil {
		return nil, err
	}
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: Region})
	if err != nil {
		return nil, err
	}
	env := []string{"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	process, err := Start(Command(env, filepath.Join(part, "bin", "minio"), "server", filepath.Join(dir, "objects"),
		"--address", address, "--certs-dir", filepath.Join(dir, "certs"), "--quiet"))
	if err != nil {
		return nil, err
	}
	m := &MinIO{process, "http://" + address}
	if err := m.Await(Answers(m.Endpoint + "/minio/health/cluster")); err != nil {
		return nil, err
	}
	if err := client.MakeBucket(context.Background(), Bucket, minio.MakeBucketOptions{}); err != nil {
		m.Kill()
		return nil, m.Errorf("make a bucket: %w", err)
	}
	return m, nil
}

// URL returns the address of a folder of the bucket.
func (m *MinIO) URL(folder string) string { return "s3://" + Bucket + "/" + folder }

// Env returns the settings that put cdclake's lake in a folder of the bucket.
func (m *MinIO) Env(folder string) []string {
	return []string{
		"LAKE_URL=" + m.URL(folder), "S3_ENDPOINT_URL=" + m.Endpoint, "S3_REGION=" + Region,
		"S3_ACCESS_KEY=" + AccessKey, "S3_SECRET_KEY=" + SecretKey,
	}
}

// Config returns the same for [s3.Open].
func (m *MinIO) Config(folder string) s3.Config {
	return s3.Config{
		Bucket: Bucket, Prefix: folder, Endpoint: m.Endpoint, Region: Region,
		Credentials: s3.Credentials{AccessKey: AccessKey, SecretKey: SecretKey},
	}
}

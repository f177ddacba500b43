package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/minio/minio-go/v7"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// ErrNoBucket means that the bucket does not exist. It is not a [storage.ErrNotFound],
// so that a mistyped bucket never passes for an empty lake.
var ErrNoBucket = errors.New("no such bucket")

var errPastEnd = errors.New("range starts past the end")

const (
	firstPause   = 25 * time.Millisecond
	longestPause = 2 * time.Second
	// slowestRate, in bytes a second, is the least that does not count as a stall.
	slowestRate = 256 << 10
)

// An attempt makes one request. It calls allow to start its deadline afresh, with time for that many bytes.
type attempt[T any] func(ctx context.Context, allow func(bytes int64)) (T, error)

// call repeats an attempt for as long as the store is unavailable and patience lasts.
func call[T any](ctx context.Context, s *Store, verb, key string, try attempt[T]) (T, error) {
	if err := s.checkLength(key); err != nil {
		return *new(T), err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval, pauses.Multiplier = firstPause, longestPause, 2
	start := time.Now()
	var failure error
	value, err := backoff.Retry(ctx, func() (T, error) {
		// A second attempt is always made, since the first may have spent all patience in a stall.
		first := failure == nil
		value, err := timed(ctx, s.timeout, try)
		if err == nil {
			return value, nil
		}
		failure = s.explain(err)
		if errors.Is(failure, storage.ErrUnavailable) && (first || time.Since(start) < s.patience) {
			return value, failure
		}
		return value, backoff.Permanent(failure)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	switch {
	case err == nil:
		return value, nil
	case errors.Is(ctx.Err(), context.Canceled):
		failure = ctx.Err()
	case ctx.Err() != nil:
		failure = fmt.Errorf("%w (%w)", failure, ctx.Err())
	}
	return *new(T), fmt.Errorf("%s s3://%s/%s%s: %w", verb, s.bucket, s.prefix, key, failure)
}

func timed[T any](ctx context.Context, timeout time.Duration, try attempt[T]) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := fmt.Errorf("no answer within %v", timeout)
	timer := time.AfterFunc(timeout, func() { cancel(stalled) })
	defer timer.Stop()
	value, err := try(ctx, func(bytes int64) { timer.Reset(timeout + time.Duration(max(bytes, 0)/slowestRate)*time.Second) })
	if err != nil && errors.Is(context.Cause(ctx), stalled) {
		err = stalled
	}
	return value, err
}

// explain gives a failure its kind and its remedy. Those worth a retry are ErrUnavailable.
func (s *Store) explain(err error) error {
	if answer, ok := errors.AsType[minio.ErrorResponse](err); ok && answer.StatusCode != 0 {
		return s.explainAnswer(answer)
	}
	_, network := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%w: name the authority's certificate in SSL_CERT_FILE", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w: start the endpoint with http://", err)
	case errors.Is(err, errCredentials) && !network:
		return fmt.Errorf("%w: %w", storage.ErrDenied, err)
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok && !errors.Is(err, errCredentials) {
		err = cause // It says the same without repeating the URL.
	}
	return fmt.Errorf("%w: %w", storage.ErrUnavailable, err)
}

func (s *Store) explainAnswer(answer minio.ErrorResponse) error {
	said := fmt.Errorf("%d %s: %w", answer.StatusCode, answer.Code, answer)
	switch answer.Code {
	case "NoSuchKey":
		return storage.ErrNotFound
	case "NoSuchBucket":
		return fmt.Errorf("%w: create %q at %s, or name another", ErrNoBucket, s.bucket, s.client.EndpointURL())
	case "XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded":
		return fmt.Errorf("%w: free some space or raise the quota: %w", storage.ErrFull, said)
	case "KeyTooLongError", "XMinioInvalidObjectName":
		return fmt.Errorf("%w: %w", storage.ErrBadKey, said)
	case "SlowDown", "RequestTimeout", "IncompleteBody", "BadDigest", "XAmzContentChecksumMismatch":
		return fmt.Errorf("%w: %w", storage.ErrUnavailable, said)
	case "ExpiredToken", "InvalidToken":
		return fmt.Errorf("%w: renew the session token: %w", storage.ErrDenied, said)
	}
	switch status := answer.StatusCode; {
	case status == http.StatusPreconditionFailed:
		return storage.ErrExists
	case status == http.StatusRequestedRangeNotSatisfiable:
		return errPastEnd
	case status == http.StatusNotImplemented:
		return fmt.Errorf("%w: the store must support If-None-Match on PUT, and ListObjectsV2", said)
	case status == http.StatusInsufficientStorage:
		return fmt.Errorf("%w: free some space: %w", storage.ErrFull, said)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		if s.anonymous {
			return fmt.Errorf("%w: no credentials are set; give an access key and a secret key: %w", storage.ErrDenied, said)
		}
		return fmt.Errorf("%w: check the keys, and that they may list, get, put and delete here: %w", storage.ErrDenied, said)
	case status >= http.StatusInternalServerError, status == http.StatusConflict,
		status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return fmt.Errorf("%w: %w", storage.ErrUnavailable, said)
	}
	return said
}

package s3

import (
	"cmp"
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

// ErrSetup means that the region or this machine's clock is wrong. It is a [storage.ErrDenied] too, though the keys may be right.
var ErrSetup = fmt.Errorf("%w", storage.ErrDenied)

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
	case errors.Is(err, errCredentials) && !network && !isBusySTS(err):
		return fmt.Errorf("%w: %w", storage.ErrDenied, err)
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok && !errors.Is(err, errCredentials) {
		err = cause // It says the same without repeating the URL.
	}
	return fmt.Errorf("%w: %w", storage.ErrUnavailable, err)
}

// hasDocument reports an answer with S3's error document. For any other, the client makes up a code from the status.
func hasDocument(answer minio.ErrorResponse) bool { return answer.XMLName.Local == "Error" }

func isWrongRegion(answer minio.ErrorResponse) bool {
	switch answer.Code {
	case "PermanentRedirect", "TemporaryRedirect", "InvalidRegion", "IllegalLocationConstraintException":
		return true
	case "AuthorizationHeaderMalformed":
		return answer.Region != ""
	}
	return answer.StatusCode == http.StatusMovedPermanently && answer.Region != ""
}

// isUnexplained reports a failed HEAD that a GET would explain, since only that has an error document.
// Not every store marks its own 404 with a request ID.
func isUnexplained(err error) bool {
	answer, _ := errors.AsType[minio.ErrorResponse](err)
	switch answer.StatusCode {
	case http.StatusNotFound:
		return answer.RequestID == ""
	case http.StatusMovedPermanently, http.StatusBadRequest, http.StatusForbidden:
		return true
	}
	return false
}

func (s *Store) explainAnswer(answer minio.ErrorResponse) error {
	said := fmt.Errorf("%d %s: %w", answer.StatusCode, answer.Code, answer)
	if answer.StatusCode == http.StatusNotFound && !hasDocument(answer) && answer.RequestID == "" {
		return fmt.Errorf("%w: %s answered 404 without S3's error document, as a proxy does that has lost its route: check the endpoint and what stands before it",
			storage.ErrUnavailable, s.client.EndpointURL())
	}
	if isWrongRegion(answer) {
		return fmt.Errorf("%w: the bucket is in %s: set that as the region (S3_REGION): %w", ErrSetup, cmp.Or(answer.Region, "another region"), said)
	}
	switch answer.Code {
	case "RequestTimeTooSkewed":
		return fmt.Errorf("%w: this machine's clock and the store's are too far apart: synchronise them: %w", ErrSetup, said)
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

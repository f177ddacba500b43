package s3_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

func answer(status int, body string, header ...string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if header != nil {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestEveryCallNamesWhatIsWrongOnTheWay(t *testing.T) {
	for _, c := range []struct {
		failure fault
		kind    error
		words   string
	}{
		{answer(404, "default backend - 404"), storage.ErrUnavailable, "proxy"},
		{answer(404, "<html><body>Not Found</body></html>"), storage.ErrUnavailable, "proxy"},
		{answer(404, ""), storage.ErrUnavailable, "proxy"},
		{answer(301, "", "X-Amz-Bucket-Region", "eu-north-1"), s3.ErrSetup, "in eu-north-1"},
		{refuse(301, "PermanentRedirect"), s3.ErrSetup, "S3_REGION"},
		{answer(400, "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-3</Region></Error>"), storage.ErrDenied, "in eu-west-3"},
		{refuse(403, "RequestTimeTooSkewed"), s3.ErrSetup, "clock"},
	} {
		config := fake(t, c.failure)
		config.Patience = time.Millisecond
		store := open(t, config)
		_, getErr := store.Get(t.Context(), "a")
		_, statErr := store.Stat(t.Context(), "a")
		for _, err := range []error{getErr, statErr, list(t, store), store.Create(t.Context(), "a", nil), store.Delete(t.Context(), "a")} {
			expectError(t, err, c.kind, c.words)
		}
	}
}

func TestAStoreWithNoRequestIDsStillHasMissingObjects(t *testing.T) {
	store := open(t, fake(t, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		whole := httptest.NewRecorder()
		bucket.ServeHTTP(whole, r)
		answer(whole.Code, whole.Body.String())(w, r, nil)
	}))
	if _, err := store.Stat(t.Context(), "a"); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestABusySTSIsAskedAgain(t *testing.T) {
	keys := answer(200, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult>
		<Credentials><AccessKeyId>web</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>session</SessionToken></Credentials>
		</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
	token := write(t, filepath.Join(t.TempDir(), "token"), "good")
	for i, busy := range []fault{
		answer(503, "try later"), answer(429, ""), refuse(400, "Throttling"),
		answer(400, `<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><Error><Code>IDPCommunicationError</Code></Error></ErrorResponse>`),
	} {
		next := inTurn(busy, keys)
		sts := serve(t, func(w http.ResponseWriter, r *http.Request) { next(w, r, nil) })
		if err := list(t, signedBy(t, "web", s3.Credentials{WebIdentityTokenFile: token, STSEndpoint: sts})); err != nil {
			t.Errorf("failure %d: %v", i, err)
		}
	}
}

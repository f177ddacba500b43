package s3_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

// signedBy returns a store on a bucket that lets in one access key with the token "session".
func signedBy(t *testing.T, key string, given s3.Credentials) *s3.Store {
	// The client prefers these to the mock's address.
	for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} {
		t.Setenv(name, "")
	}
	config := fake(t, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential="+key+"/") || r.Header.Get("X-Amz-Security-Token") != "session" {
			refuse(403, "AccessDenied")(w, r, bucket)
			return
		}
		bucket.ServeHTTP(w, r)
	})
	config.Credentials = given
	return open(t, config)
}

func list(t *testing.T, store *s3.Store) error {
	_, err := store.List(t.Context(), storage.Listing{})
	return err
}

func write(t *testing.T, name, text string) string {
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestGivenKeys(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "credentials"),
		"[lake]\naws_access_key_id = key\naws_secret_access_key = secret\naws_session_token = session\n")
	for _, given := range []s3.Credentials{
		{AccessKey: "key", SecretKey: "secret", SessionToken: "session"},
		{File: file, Profile: "lake"},
	} {
		if err := list(t, signedBy(t, "key", given)); err != nil {
			t.Errorf("%+v: %v", given, err)
		}
	}
	expectError(t, list(t, signedBy(t, "key", s3.Credentials{File: file, Profile: "other"})), storage.ErrDenied, "other")
}

func TestWebIdentityIsRenewedWithTheRotatedToken(t *testing.T) {
	// The keys have expired on arrival, so each request asks for new ones.
	sts := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("WebIdentityToken") != "good" || r.FormValue("RoleArn") != "arn:lake" {
			refuse(403, "InvalidIdentityToken")(w, r, nil)
			return
		}
		fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
			<AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>web</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
			<SessionToken>session</SessionToken><Expiration>2001-01-01T00:00:00Z</Expiration></Credentials>
			</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
	})
	token := write(t, filepath.Join(t.TempDir(), "token"), "good\n")
	store := signedBy(t, "web", s3.Credentials{WebIdentityTokenFile: token, RoleARN: "arn:lake", STSEndpoint: sts})
	if err := list(t, store); err != nil {
		t.Error(err)
	}
	write(t, token, "revoked")
	expectError(t, list(t, store), storage.ErrDenied, "get S3 credentials")
}

func TestTheInstanceRoleIsUsedOnlyWhenAskedFor(t *testing.T) {
	asked := make(chan string, 10)
	metadata := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r.URL.Path
		if !strings.HasSuffix(r.URL.Path, "/lake-role") {
			fmt.Fprint(w, "lake-role") // It does for the session token and for the list of roles.
			return
		}
		fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":"instance","SecretAccessKey":"secret","Token":"session","Expiration":%q}`,
			time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	given := s3.Credentials{MetadataEndpoint: metadata}
	expectError(t, list(t, signedBy(t, "instance", given)), storage.ErrDenied, "no credentials are set")
	if len(asked) > 0 {
		t.Errorf("the metadata service was asked for %s", <-asked)
	}
	given.InstanceRole = true
	if err := list(t, signedBy(t, "instance", given)); err != nil {
		t.Error(err)
	}
}

package settings_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/settings"
)

type variables = map[string]string

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, env settings.Env) *settings.Settings {
	t.Helper()
	s, err := settings.Load(env)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSecretsComeFromVariablesFilesAndTheMount(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "s3-access-key", "mounted\n")
	write(t, dir, "s3-secret-key", "loses to the variable\n")
	s := load(t, settings.Env{Secrets: dir, Variables: variables{
		"S3_SECRET_KEY":         "direct",
		"LAKE_WRITE_TOKEN_FILE": write(t, dir, "tokens", "\ufeffnew\r\nold\r\n"),
		"LAKE_READ_TOKEN":       "a, b",
		"AWS_SESSION_TOKEN":     "of other keys",
	}})
	if keys := s.S3.Credentials; keys.AccessKey != "mounted" || keys.SecretKey != "direct" || keys.SessionToken != "" {
		t.Errorf("credentials are %+v", keys)
	}
	for token, want := range map[string]httpapi.Access{"new": httpapi.Write, "old": httpapi.Write, "b": httpapi.Read, "a, b": httpapi.Anonymous} {
		r := httptest.NewRequestWithContext(t.Context(), "GET", "/", nil)
		r.Header.Set("Authorization", "Bearer "+token)
		if got := s.Tokens.Access(r); got != want {
			t.Errorf("token %q gives access %d, want %d", token, got, want)
		}
	}
	encoded, err := json.Marshal(s.WriteToken)
	if shown := fmt.Sprint(s.WriteToken) + string(encoded); err != nil || s.WriteToken != "new" || strings.Contains(shown, "new") {
		t.Errorf("the write token is %q and shows as %s (%v)", string(s.WriteToken), shown, err)
	}
}

func TestFallbacks(t *testing.T) {
	s := load(t, settings.Env{Variables: variables{
		"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_SESSION_TOKEN": "token",
		"S3_REGION": "", "AWS_REGION": "eu-west-1", "S3_ENDPOINT_URL": "http://ours", "AWS_ENDPOINT_URL": "http://theirs",
		"HUDI_TABLE_PATH": "s3a://bucket/orders/", "LAKE_MEMORY": "512Mi",
		"LAKE_PORT": "tcp://10.0.0.1:80", "HUDI_CONF_DIR": "/etc/hudi",
	}})
	keys := s.S3.Credentials
	got := fmt.Sprintln(keys.AccessKey, keys.SessionToken, keys.InstanceRole, s.S3.Region, s.S3.Endpoint, s.Shorthand.Name, s.Memory>>20)
	if want := "id token false eu-west-1 http://ours orders 512\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	dir := t.TempDir()
	for want, given := range map[string]variables{
		`LAKE_MEMORY is "512": write a size`:                 {"LAKE_MEMORY": "512"},
		`LAKE_TIME_BUDGET is "50": write a duration`:         {"LAKE_TIME_BUDGET": "50"},
		`LAKE_AUTH is "off": write one of token, none`:       {"LAKE_AUTH": "off"},
		`LAKE_MAX_REQUESTS is "0"`:                           {"LAKE_MAX_REQUESTS": "0"},
		`LAKE_LOG_LEVEL is "loud"`:                           {"LAKE_LOG_LEVEL": "loud"},
		"LAKE_WRITE_TOKEN_FILE cannot be read":               {"LAKE_WRITE_TOKEN_FILE": filepath.Join(dir, "absent")},
		"LAKE_READ_TOKEN_FILE names the empty file":          {"LAKE_READ_TOKEN_FILE": write(t, dir, "empty", "\n")},
		"LAKE_READ_TOKEN and LAKE_READ_TOKEN_FILE are both":  {"LAKE_READ_TOKEN": "a", "LAKE_READ_TOKEN_FILE": "b"},
		"only one of S3_ACCESS_KEY and S3_SECRET_KEY":        {"S3_ACCESS_KEY": "a"},
		"name it in HUDI_TABLE_NAME":                         {"HUDI_RECORD_KEY": "id"},
		"LAKE_WRITE_TOKENS (did you mean LAKE_WRITE_TOKEN?)": {"LAKE_WRITE_TOKENS": "a"},
		"S3_ENDPOINT_ULR (did you mean S3_ENDPOINT_URL?)":    {"S3_ENDPOINT_ULR": "a", "LAKE_MEMORY": "lots"},
	} {
		if _, err := settings.Load(settings.Env{Variables: given}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", given, err, want)
		}
	}
}

func TestEveryVariableIsDocumented(t *testing.T) {
	pages, err := filepath.Glob("../../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var manual strings.Builder
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual.Write(text)
	}
	for _, name := range settings.Names() {
		if !strings.Contains(manual.String(), strings.TrimSuffix(name, "_FILE")) {
			t.Errorf("no page in docs names %s", name)
		}
	}
}

func TestTheDiskCacheNeedsADisk(t *testing.T) {
	asked, missing := settings.Env{Variables: variables{"LAKE_DISK_CACHE": "3GiB"}}, filepath.Join(t.TempDir(), "missing")
	if got := load(t, asked).DiskCache; got != 3<<30 {
		t.Errorf("3GiB gives %d", got)
	}
	for _, folder := range []string{"/dev/shm", missing} {
		t.Setenv("TMPDIR", folder)
		if got := load(t, settings.Env{}).DiskCache; got != 0 {
			t.Errorf("in %s the default is %d", folder, got)
		}
	}
	if _, err := settings.Load(asked); err == nil || !strings.Contains(err.Error(), "name one in TMPDIR") {
		t.Errorf("a missing folder gives %v", err)
	}
}

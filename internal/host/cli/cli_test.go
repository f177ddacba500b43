package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/testbed"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"cdclake":   func() { os.Exit(Main()) },
		"compactor": func() { server.Main(compactor.Function) },
	})
}

// TestScripts runs testdata/script. With UPDATE_SCRIPTS=1 it rewrites the output that they compare.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true, UpdateScripts: os.Getenv("UPDATE_SCRIPTS") != "",
		Cmds:      map[string]func(*testscript.TestScript, bool, []string){"http": scriptHTTP},
		Condition: func(string) (bool, error) { return cdcsql.Function.Every > 0, nil }, // [sql] is the only one
		Setup: func(env *testscript.Env) error {
			address, err := testbed.FreeAddress()
			env.Setenv("ADDRESS", address)
			return err
		},
	})
}

// scriptHTTP is "http METHOD PATH [FILE]". It waits for a server at $ADDRESS, and prints the status and the body.
func scriptHTTP(ts *testscript.TestScript, _ bool, args []string) {
	base := "http://" + ts.Getenv("ADDRESS")
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ticks, up := time.Tick(10*time.Millisecond), testbed.Answers(base+"/healthz"); !up() && ctx.Err() == nil; {
		<-ticks
	}
	var body bytes.Buffer
	for _, file := range args[2:] {
		body.WriteString(ts.ReadFile(file))
	}
	request, err := http.NewRequestWithContext(ctx, args[0], base+args[1], &body)
	ts.Check(err)
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	ts.Check(err)
	_, _ = fmt.Fprintf(ts.Stdout(), "%d %s", response.StatusCode, answer)
}

func TestEveryVerbHasExamplesAndIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, verb := range newConsole().root().Commands() {
		if !strings.Contains(verb.Example, "cdclake "+verb.Name()) || verb.Short == "" {
			t.Errorf("%s lacks a summary or an example", verb.Name())
		}
		if !bytes.Contains(manual, []byte("`"+verb.Name())) {
			t.Errorf("docs/cli.md does not list %s", verb.Name())
		}
		for word := range strings.FieldsSeq(verb.Example) {
			name, _, _ := strings.Cut(word, "=")
			if flag, ok := strings.CutPrefix(name, "--"); ok && verb.Flag(flag) == nil && flag != "data-binary" {
				t.Errorf("an example of %s has the unknown flag %s", verb.Name(), word)
			}
		}
	}
}

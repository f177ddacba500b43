//go:build sql

package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/peterh/liner"

	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/internal/sql/syntax"
)

var errNotSQL = errors.New("this prompt takes only SQL: try SHOW TABLES; DESCRIBE name; or SHOW STREAMS; and leave with Ctrl-D")

// sqlPrompt reads statements until Ctrl-D. Ctrl-C drops the statement at hand, not the prompt.
func (c *console) sqlPrompt(ctx context.Context) error {
	signal.Reset(syscall.SIGTERM)
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	a.Settings.PublishNow = true // SIGTERM ends a prompt at once, with no time to publish
	engine, editor := sql.New(a), liner.NewLiner()
	defer editor.Close()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	remember := openHistory(editor)
	c.notef("End a statement with a semicolon. Try SHOW TABLES; and leave with Ctrl-D.")
	for {
		script, err := readStatement(editor)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, liner.ErrPromptAborted) || err == nil && script == "":
			continue
		case errors.Is(err, errNotSQL):
			c.notef("%v", err)
			continue
		case err != nil:
			return err
		}
		remember(script)
		running, stop := signal.NotifyContext(ctx, os.Interrupt)
		if err := c.execScript(running, engine, script, true, nil); errors.Is(err, context.Canceled) {
			c.notef("Interrupted.")
		} else if err != nil {
			c.notef("%v", err)
		}
		stop()
	}
}

// readStatement reads lines up to a closing semicolon. It returns nothing for those that hold no statement.
func readStatement(editor *liner.State) (script string, err error) {
	for prompt := "sql> "; ; prompt = "...> " {
		line, err := editor.Prompt(prompt)
		if errors.Is(err, io.EOF) {
			_, _ = os.Stdout.WriteString("\n") // Ctrl-D leaves the cursor after the prompt.
		}
		if err != nil {
			return "", err
		}
		if script == "" && slices.Contains([]string{"exit", "quit", `\q`, ".quit"}, strings.Trim(line, " ;")) {
			return "", io.EOF
		}
		if script == "" && isForeignCommand(line) {
			return "", errNotSQL
		}
		script += line + "\n"
		if !syntax.Complete(script) {
			continue
		}
		if statements, err := syntax.Parse(script); err == nil && len(statements) == 0 {
			return "", nil
		}
		return script, nil
	}
}

// isForeignCommand recognises what other prompts take without a semicolon, such as \d and .tables.
func isForeignCommand(line string) bool {
	word := strings.Trim(line, " ;")
	return strings.EqualFold(word, "help") || strings.IndexAny(word, `\.?`) == 0
}

// openHistory loads the history, and returns a function that adds to it. The prompt works without the file.
func openHistory(editor *liner.State) (remember func(script string)) {
	path := ""
	if dir, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(dir, "cdclake"), 0o700) == nil {
		path = filepath.Join(dir, "cdclake", "sql_history")
	}
	if saved, err := os.ReadFile(path); err == nil {
		for line := range strings.Lines(string(saved)) {
			editor.AppendHistory(strings.TrimSuffix(line, "\n"))
		}
	}
	return func(script string) {
		editor.AppendHistory(syntax.OneLine(script))
		var history bytes.Buffer
		if _, err := editor.WriteHistory(&history); err == nil {
			_ = os.WriteFile(path, history.Bytes(), 0o600)
		}
	}
}

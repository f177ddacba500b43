//go:build sql

package cdcsql

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/download"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// every can be short, because an idle run only reads.
const every = 10 * time.Second

var errReadOnly = httpapi.Errorf(http.StatusBadRequest, "read_only", "the request would change the lake, so none of it was run: leave out read_only to run it")

type handler struct {
	app    *app.App
	engine *sql.Engine
}

func newHandler(a *app.App) (http.Handler, error) {
	return httpapi.HandlerFunc((&handler{a, sql.New(a)}).serve), nil
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path != "/" {
		return httpapi.UnknownRoute(r, "/")
	}
	if err := httpapi.RequireMethod(w, r, http.MethodPost); err != nil {
		return err
	}
	params := httpapi.ParseParams(r, "format", "raw", "limit", "read_only")
	format, err := encode.Choose(params.OneOf("format", encode.Choices("json")...), params.Bool("raw"))
	limit, readOnly := params.Int("limit", 0, 1), params.Bool("read_only")
	if limit > 0 && format != nil {
		params.Failf("limit is for an answer in JSON: for a file, write LIMIT in the statement")
	}
	if err := cmp.Or(params.Err(), err); err != nil {
		return err
	}
	budget := h.app.Settings.TimeBudget
	ctx, cancel := context.WithTimeout(r.Context(), budget)
	defer cancel()
	// A caller that stalls must not keep a database, or one of the request slots. A test's recorder has no deadlines.
	connection, deadline := http.NewResponseController(w), time.Now().Add(budget+5*time.Second)
	_, _ = connection.SetReadDeadline(deadline), connection.SetWriteDeadline(deadline)
	answering, stop := context.WithDeadline(r.Context(), deadline)
	defer stop()

	script, err := io.ReadAll(http.MaxBytesReader(w, r.Body, syntax.MaxBytes))
	if err != nil {
		return err
	}
	// A cron call has no token. One that is sent must be right.
	blank := len(bytes.TrimSpace(script)) == 0
	if !blank || r.Header.Get("Authorization") != "" {
		if err := h.app.Settings.Tokens.Admit(r, httpapi.Read); err != nil {
			return err
		}
	}
	// A file is sent once the statement has let go of its database.
	var file *download.File
	defer func() { file.Close() }()
	show := func(answer *sql.Answer) (err error) {
		if format == nil {
			return writeAnswer(w, r, answer, limit)
		}
		file, err = download.Prepare(answering, h.app.Lake.Account(), format, sql.Export(answer))
		return err
	}
	switch {
	case blank && readOnly:
		err = errReadOnly
	case blank:
		err = h.runStreams(ctx, r, show)
	default:
		err = h.exec(ctx, r, string(script), readOnly, show)
	}
	if err == nil && file != nil {
		file.Send(answering, w, r, "answer")
	}
	return err
}

func (h *handler) runStreams(ctx context.Context, r *http.Request, show func(*sql.Answer) error) error {
	run, err := h.engine.RunStreams(ctx, nil)
	anonymous := h.app.Settings.Tokens.Access(r) == httpapi.Anonymous && !access.From(ctx).Restricted()
	switch {
	case err != nil && anonymous:
		hidden := httpapi.Classify(err)
		hidden.Message = "the streams could not be run: call with a token to see why"
		return hidden
	case err != nil:
		return err
	case anonymous:
		return show(run.Counts())
	}
	return show(run.Answer())
}

func (h *handler) exec(ctx context.Context, r *http.Request, script string, readOnly bool, show func(*sql.Answer) error) error {
	statements, err := syntax.Parse(script)
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "the body holds no statement: send one, or an empty body to run the streams")
	}
	if slices.ContainsFunc(statements, func(s *syntax.Statement) bool { return s.Kind.Writes() }) {
		if readOnly {
			return errReadOnly
		}
		if err := h.app.Settings.Tokens.Admit(r, httpapi.Write); err != nil {
			return err
		}
	}
	return h.engine.Exec(ctx, statements, func(s *syntax.Statement, answer *sql.Answer) error {
		if s != statements[len(statements)-1] {
			return nil
		}
		return show(answer)
	})
}

// watched records whether anything has been sent.
type watched struct {
	io.Writer
	sent bool
}

func (w *watched) Write(p []byte) (int, error) {
	w.sent = true
	return w.Writer.Write(p)
}

// writeAnswer returns an error only if nothing has been sent. A later one ends the body, as its member "error".
// If it has more rows than a limit above zero, the member "more" ends it.
func writeAnswer(w http.ResponseWriter, r *http.Request, answer *sql.Answer, limit int) error {
	rows, err := render.NewRows(answer.Schema)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	body := &watched{Writer: w}
	out := bufio.NewWriterSize(body, 64<<10)
	columns, _ := json.Marshal(answer.Columns) // strings always marshal
	text, end := slices.Concat([]byte(`{"columns":`), columns, []byte(`,"rows":[`)), "]}\n"
	_, _ = out.Write(text) // the writer keeps its first error
	separator, sent := "", 0
	for row, err := range answer.Rows {
		if err == nil && limit > 0 && sent == limit {
			end = `],"more":true}` + "\n"
			break
		}
		sent++
		if err == nil {
			text, err = rows.AppendJSON(append(text[:0], separator...), row)
		}
		if err == nil {
			_, err = out.Write(text)
		}
		separator = ","
		if err != nil && !body.sent {
			return err
		} else if err != nil {
			failure := httpapi.Classify(err)
			httpapi.LogError(r, failure)
			end = "]," + string(failure.Body()[1:])
			break
		}
	}
	_, _ = out.WriteString(end)
	_ = out.Flush() // a caller that has gone cannot be told
	return nil
}

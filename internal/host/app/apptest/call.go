package apptest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/ingest"
)

// Answer is what a handler answered.
type Answer struct {
	*httptest.ResponseRecorder
	t       testing.TB
	request string
}

// Call sends a request such as "POST /?table=t". Each header is written "Name: value".
func Call(t testing.TB, handler http.Handler, request, body string, headers ...string) Answer {
	t.Helper()
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	answer := Answer{httptest.NewRecorder(), t, request}
	handler.ServeHTTP(answer.ResponseRecorder, r)
	return answer
}

// Expect fails the test unless the answer has the status and each of the texts. A text after ! must be absent.
func (a Answer) Expect(status int, texts ...string) {
	a.t.Helper()
	if a.Code != status {
		a.t.Errorf("%s: got %d %.2000s, want %d", a.request, a.Code, a.Body, status)
	}
	for _, text := range texts {
		if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(a.Body.String(), bare) == absent {
			a.t.Errorf("%s: got %.2000s, want %s", a.request, a.Body, text)
		}
	}
}

// Write commits plain JSON rows. A new table needs its key from the app's settings.
func Write(t testing.TB, a *app.App, table, rows string) {
	t.Helper()
	write(t, a, ingest.Request{Table: table, Input: "rows"}, rows)
}

// WriteLater is [Write] with publish=later.
func WriteLater(t testing.TB, a *app.App, table, rows string) {
	t.Helper()
	write(t, a, ingest.Request{Table: table, Input: "rows", PublishLater: true}, rows)
}

func write(t testing.TB, a *app.App, request ingest.Request, rows string) {
	t.Helper()
	if _, err := a.Ingest.Body(t.Context(), request, ingest.Body{Reader: strings.NewReader(rows)}); err != nil {
		t.Fatal(err)
	}
}

// Behind counts the commits of a table that Hudi's readers do not see yet.
func Behind(t testing.TB, a *app.App, table string) int {
	t.Helper()
	view, err := a.View(t.Context(), table)
	if err != nil {
		t.Fatal(err)
	}
	return view.Status().Publishing[0].Behind
}

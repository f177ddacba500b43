package lake_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// hiding allows everything but its columns.
type hiding []string

func (hiding) Reads(string) bool        { return true }
func (hiding) CheckRead(string) error   { return nil }
func (hiding) CheckWrite(string) error  { return nil }
func (h hiding) Hidden(string) []string { return h }

// streamed calls each method of a view that streams something, with zero arguments, and returns what it gave as text.
func streamed(ctx context.Context, view *lake.View) map[string]string {
	texts := map[string]string{}
	for method, bound := range reflect.ValueOf(view).Methods() {
		signature := bound.Type()
		if signature.NumOut() != 1 || signature.Out(0).Kind() != reflect.Func {
			continue
		}
		arguments := []reflect.Value{reflect.ValueOf(ctx)}
		for i := 1; i < signature.NumIn(); i++ {
			arguments = append(arguments, reflect.Zero(signature.In(i)))
		}
		for item, err := range bound.Call(arguments)[0].Seq2() {
			if err.IsNil() {
				texts[method.Name] += fmt.Sprintf("%s", reflect.Indirect(item))
			}
		}
	}
	return texts
}

func TestNoStreamOfAViewShowsAHiddenColumn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		table := f.replica()
		f.write(table, put(1, "secret", 1))
		_, err := table.Write(t.Context(), &lakefmt.Batch{Bad: []lakefmt.DeadLetter{{Raw: []byte("secret"), Reason: "bad"}}, NeverReject: true})
		f.must(err)
		whole := streamed(t.Context(), f.view())
		for _, method := range []string{"Rows", "Changes", "DeadLetters"} {
			if !strings.Contains(whole[method], "secret") {
				t.Errorf("with no guard, %s gave %q", method, whole[method])
			}
		}
		view, err := table.View(lake.WithGuard(t.Context(), hiding{"note"}))
		f.must(err)
		for method, text := range streamed(t.Context(), view) {
			if strings.Contains(text, "secret") {
				t.Errorf("%s gave %q: pass it through the view's projection", method, text)
			}
		}
	})
}

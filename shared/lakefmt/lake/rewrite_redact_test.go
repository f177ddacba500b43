package lake_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// redacted takes a redaction to its end.
func (s *shop) redacted(receipt lakefmt.Receipt, err error) {
	s.Helper()
	s.must(err)
	for range 10 {
		_, err := s.replica().Redact(s.Context(), lakefmt.RunOptions{})
		s.must(err)
		for _, r := range s.view().Receipts() {
			if r.ID == receipt.ID && r.Stage == lakefmt.Finished {
				return
			}
		}
		time.Sleep(3 * time.Minute)
	}
	s.Fatalf("it is not finished: %+v", s.view().Receipts())
}

func (s *shop) expectNowhere(text string) {
	s.Helper()
	objects, err := s.store.List(s.Context(), storage.Listing{})
	s.must(err)
	for _, object := range objects {
		body, err := s.store.Store.Get(s.Context(), object.Key)
		s.must(err)
		// Hudi's timeline names folders until it is archived.
		if bytes.Contains(body, []byte(text)) && !strings.Contains(object.Key, "/timeline/") || strings.Contains(object.Key, text) {
			s.Errorf("%s has %s", object.Key, text)
		}
	}
}

func TestErasuresOnBothSidesOfANewKey(t *testing.T) {
	bubble(t, func(f *fixture) {
		s := newShop(f, 4)
		s.send(false, s.event(lakefmt.Put, sale{7, "a", "QZJXK", 1}), s.event(lakefmt.Put, sale{8, "a", "WVKQY", 1}))
		s.redacted(s.replica().Erase(f.Context(), lakefmt.Erasure{Keys: [][]string{{"7"}}}))
		r := s.form(forms["key"])
		_, err := s.replica().Rewrite(f.Context(), r, lakefmt.RunOptions{})
		f.must(err)
		s.redacted(s.replica().Erase(f.Context(), lakefmt.Erasure{Keys: [][]string{{"8", "a"}}, EndOldHistory: true}))
		delete(s.model, 7)
		delete(s.model, 8)
		s.expectForm(r)
		s.expectNowhere("QZJXK")
		s.expectNowhere("WVKQY")
	})
}

func TestMasksThatNeedARewriteReachAllThatIsStored(t *testing.T) {
	for column, secret := range map[string]string{"sold": "1970-01-02", "shop": "QZJXK"} {
		bubble(t, func(f *fixture) {
			f.options.MaskKey = "a secret that is long enough for a test"
			s := newShop(f, 4)
			s.send(false, s.event(lakefmt.Put, sale{1, "QZJXK", "1", 1}))
			_, err := s.replica().Rewrite(f.Context(), s.form(func(r *lake.Rewrite) { r.Config.Mask = lakefmt.Masks{column: lakefmt.MaskHash} }), lakefmt.RunOptions{})
			f.must(err)
			s.redacted(s.replica().MaskHistory(f.Context()))
			if rows := s.rows(); len(rows) != 4 || strings.Contains(strings.Join(rows, " "), secret) {
				f.Errorf("the rows are %q", rows)
			}
			s.expectNowhere(secret)
		})
	}
}

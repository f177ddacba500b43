//go:build sql

package sql_test

import (
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestStreamsAndViewsAcrossRewrites(t *testing.T) {
	r := newRig(t)
	r.exec(`CREATE TABLE sales (id INT PRIMARY KEY, shop VARCHAR, price VARCHAR); CREATE TABLE prices (id INT PRIMARY KEY, price DOUBLE);
		INSERT INTO sales VALUES (1, 'a', '1.5'), (2, 'b', '20'); CREATE SCAN sold ON sales USING STREAM;
		CREATE STREAM follow INSERT OR REPLACE INTO prices SELECT id, price::DOUBLE FROM sold WHERE _change_type IN ('insert', 'update_postimage');
		CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(price::DOUBLE) AS total FROM sales GROUP BY shop; RUN STREAMS;
		UPDATE sales SET price = '2.5' WHERE id = 1`)
	rewrite := func(types map[string]lake.Retype, edit func(*lakefmt.Config)) {
		config, _, err := r.table("sales").Describe(t.Context())
		if err == nil {
			edit(config)
			_, err = r.table("sales").Rewrite(t.Context(), lake.Rewrite{Config: config, Types: types}, lakefmt.RunOptions{})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	before := r.exec("SELECT max(_commit_version) AS v FROM table_changes('sales', 'earliest')")
	rewrite(map[string]lake.Retype{"price": {Type: schema.Type{Kind: schema.Decimal, Precision: 9, Scale: 2}}}, func(c *lakefmt.Config) {
		c.Partition = []lakefmt.PartitionField{{Name: "shop"}}
	})
	r.expect("SELECT max(_commit_version) AS v FROM table_changes('sales', 'earliest')", before)
	r.exec("INSERT INTO sales VALUES (3, 'a', 4); RUN STREAMS")
	r.expect("SELECT sum(price) AS total FROM prices", `{"total":26.5}`)
	r.expect("SELECT total FROM totals WHERE shop = 'a'", `{"total":6.5}`)

	rewrite(nil, func(c *lakefmt.Config) { c.Key = []string{"id", "shop"} })
	if got := r.exec("INSERT INTO sales VALUES (2, 'a', 1); RUN STREAMS"); !strings.Contains(got, "were given new keys") {
		t.Errorf("the stream does not say why it stopped: %s", got)
	}
	r.expect("SELECT sum(price) AS total FROM prices", `{"total":26.5}`)
	r.expect("SELECT total FROM totals WHERE shop = 'a'", `{"total":7.5}`)
}

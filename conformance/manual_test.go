//go:build conformance

package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

const readToken = "a-token-that-only-reads"

type snippet struct{ language, code string }

var codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")

// manual returns the snippets of the page on other engines by their section, with this table's addresses and keys in them.
func (tb table) manual(t *testing.T) map[string][]snippet {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(testbed.Root(), "docs", "engines.md"))
	check(t, err)
	filled := strings.NewReplacer(
		"lake/cdc/", strings.TrimPrefix(tb.url, "s3://")+"/", "127.0.0.1:9000", strings.TrimPrefix(bucket.Endpoint, "http://"),
		"http://127.0.0.1:8080", tb.server.URL, "YOUR_KEY", testbed.AccessKey, "YOUR_SECRET", testbed.SecretKey, "YOUR_TOKEN", readToken,
	).Replace(string(page))
	sections := map[string][]snippet{}
	for section := range strings.SplitSeq(filled, "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
			sections[heading] = append(sections[heading], snippet{block[1], block[2]})
		}
	}
	return sections
}

// manualOrders returns the manual's table twice: served as the tests need it, and behind a token.
func manualOrders(t *testing.T) (open, guarded table) {
	open = inBucket(t).with(ordersTable).serve(t, "orders")
	for batch := range slices.Chunk(capture(t, "orders"), 200) {
		open.post(t, "", batch...)
		open.run(t, "publish")
	}
	site := open.site
	site.env = append(slices.Clip(site.env), "LAKE_READ_TOKEN="+readToken, "LAKE_WRITE_TOKEN=a-token-that-also-writes")
	return open, site.serve(t, "orders")
}

var (
	sparkSetting = regexp.MustCompile(`--conf (\S+?)=(\S+)`)
	sparkPackage = regexp.MustCompile(`[\w.]+:([\w.-]+):([\d.]+)[, ]`)
)

func TestTheManualsSnippets(t *testing.T) {
	t.Parallel()
	engines := map[string]testbed.Engine{
		"DuckDB": testbed.DuckDB, "PyIceberg": testbed.PyIceberg, "Polars": testbed.Polars, "delta-rs": testbed.DeltaRS,
		"ClickHouse": testbed.ClickHouse, "Spark": testbed.Spark, "Spark with Hudi": testbed.Spark120, "hudi-rs": testbed.HudiRS,
	}
	orders, guarded := manualOrders(t)
	sections, columns := guarded.manual(t), orders.view(t).Schema()
	delete(sections, "Trino") // TestTrino runs these.
	if len(sections) != len(engines) {
		t.Fatalf("%d sections have snippets, and %d engines run them", len(sections), len(engines))
	}
	for heading, snippets := range sections {
		python := process(t, engines[heading])
		for _, s := range snippets {
			if s.language == "sh" {
				expectStartedBy(t, python, s.code)
				continue
			}
			var found []map[string]any
			err := python.Call(&found, "snippet", map[string]string{"code": s.code})
			if err == nil {
				var got []row
				got, err = viewRows(engines[heading], columns, found)
				check(t, err)
				err = difference(sorted(got), sorted(expectedOrders(t)))
			}
			if err != nil {
				t.Errorf("%s:\n%s%v", heading, s.code, err)
			}
		}
	}

	wrong := guarded.address(testbed.Catalog, testbed.ViewQuery{})
	eachWay(t, "with a wrong token", waysWhere(func(w way) bool { return w.route == testbed.Catalog }), func(w way) error {
		_, err := viewReaders[w.engine].Read(w.route, wrong)
		if !strings.Contains(strings.ToLower(fmt.Sprint(err)), "authorized") {
			return fmt.Errorf("it was not refused for its token: %w", err)
		}
		return nil
	})
}

func TestTheDemosLastLinesOpenItsTable(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "Bob's lake")
	out := site{env: []string{"LAKE_URL=" + dir}, binary: binary}.run(t, "demo")
	_, code, _ := strings.Cut(string(out), "Paste this into DuckDB")
	var rows []row
	check(t, viewReaders[testbed.DuckDB].Call(&rows, "snippet", map[string]string{"code": code}))
	if !slices.ContainsFunc(rows, func(r row) bool { return r["total"] == "53.10" }) || len(rows) != 5 {
		t.Errorf("%s gives %v", code, rows)
	}
}

func process(t *testing.T, engine testbed.Engine) *testbed.Python {
	t.Helper()
	if reader := viewReaders[engine]; reader != nil {
		return reader.Python
	}
	i := slices.IndexFunc(readers, func(r *testbed.Reader) bool { return r.Engine == engine })
	if i < 0 {
		t.Fatalf("there is no engine %q", engine)
	}
	return readers[i].Python
}

// expectStartedBy fails unless a running Spark has the jars and the settings that a command would give it.
func expectStartedBy(t *testing.T, spark *testbed.Python, command string) {
	t.Helper()
	setting := func(name string) (value string) {
		check(t, spark.Call(&value, "setting", map[string]string{"name": name}))
		return value
	}
	for _, match := range sparkSetting.FindAllStringSubmatch(command, -1) {
		if got := setting(match[1]); got != match[2] {
			t.Errorf("the manual sets %s to %s, and the test to %s", match[1], match[2], got)
		}
	}
	var jars []string
	for _, pattern := range filepath.SplitList(setting("spark.driver.extraClassPath")) {
		paths, err := filepath.Glob(pattern)
		check(t, err)
		for _, path := range paths {
			jars = append(jars, filepath.Base(path))
		}
	}
	for _, match := range sparkPackage.FindAllStringSubmatch(command, -1) {
		if jar := match[1] + "-" + match[2] + ".jar"; !slices.Contains(jars, jar) {
			t.Errorf("the manual names %s, and the test has %v", jar, jars)
		}
	}
}

package lint

import (
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module = "github.com/cdclake/cdclake/"
	engine = "shared/lakefmt/"
)

// layers lists the engine's packages from the top down. One may import only those of lower layers, and its own subpackages.
var layers = [][]string{
	{"internal/sim"},
	{"lake"},
	{"internal/depart"},
	{"internal/transfer", "internal/write", "internal/verify"},
	{"internal/resolve", "internal/read", "internal/upkeep", "internal/publish/hudi", "internal/publish/iceberg", "internal/publish/delta"},
	{"internal/publish", "internal/redact"},
	{"internal/table"},
	{"internal/journal", "internal/history", "internal/mirror", "internal/publish/snapshot"},
	{"internal/datafile", "internal/publish/view", "internal/mask"},
	{"internal/state"},
	{"internal/index", "internal/changeset", "internal/basefile", "internal/keys", "internal/zorder", "internal/rowtest", "export"},
	{"internal/groupfile", "internal/columnar", "internal/blob", "internal/tuning"},
	{"internal/cache", "internal/stream"},
	{"internal/frame", "internal/background"},
	{"."},
	{"schema", "storage", "account"},
	{"spare"},
	{"paging"},
	{"internal/tempfile", "internal/varint"},
}

// bans lists what the packages below a folder must not import, though the layers would allow it.
var bans = []struct{ folders, imports []string }{
	// Only the public handle, which chooses a table format, and the checks of one may know it.
	{[]string{engine + "internal/write"}, []string{module + engine + "internal/publish/hudi"}},
	// A state is the same on every replica, so it must come from the entries alone.
	{[]string{engine + "internal/state"}, []string{"context", "os", "math/rand/v2", module + engine + "storage"}},
	// Decoders, the pipeline and the renderers work the same in a function and in the CLI.
	{
		[]string{"internal/source/debezium", "internal/source/registry", "internal/source/framing", "internal/source/codec", "internal/source/tabular", "internal/ingest", "internal/read"},
		[]string{module + "internal/host", module + "internal/sql", module + "functions"},
	},
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

// layerOf returns the listed package that a folder of the engine belongs to, and its layer, or -1.
func layerOf(folder string) (listed string, layer int) {
	name, layer := path.Clean(strings.TrimPrefix(folder+"/", engine)), -1
	for i, packages := range layers {
		for _, p := range packages {
			if within(name, p) && len(p) > len(listed) {
				listed, layer = p, i
			}
		}
	}
	return listed, layer
}

// importFault says why a package must not have an import, or returns "".
func importFault(folder, imported string) string {
	for _, ban := range bans {
		if slices.ContainsFunc(ban.folders, func(f string) bool { return within(folder, f) }) &&
			slices.ContainsFunc(ban.imports, func(i string) bool { return within(imported, i) }) {
			return "that is banned"
		}
	}
	target, ours := strings.CutPrefix(imported, module)
	if !ours || !strings.HasPrefix(folder+"/", engine) {
		return ""
	}
	from, fromLayer := layerOf(folder)
	to, toLayer := layerOf(target)
	switch {
	case fromLayer < 0 || toLayer < 0:
		return "one of them has no layer"
	case from != to && toLayer <= fromLayer:
		return "imports must point down"
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	eachGoFile(t, func(name string, text []byte) {
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if fault := importFault(path.Dir(name), imported); fault != "" && !strings.HasSuffix(name, "_test.go") {
				t.Errorf("%s imports %s: %s", name, imported, fault)
			}
		}
	})
}

func TestTheEngineCannotImportATableFormat(t *testing.T) {
	for name := range strings.FieldsSeq("write resolve read upkeep publish table journal history datafile state") {
		if importFault(engine+"internal/"+name, module+engine+"internal/publish/hudi/timeline") == "" {
			t.Errorf("%s may import Hudi's timeline", name)
		}
	}
}

package lineage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/sql/catalog"
)

func TestSourcesComeFromTheTablesLabels(t *testing.T) {
	tables := []query.Summary{
		{Name: "a", Source: cut.Label("crm", "public.a")},
		{Name: "b", Source: "shop.public.b (public.b)"},
		{Name: "c", Source: " (public.c)"},
		{Name: "d", Source: "materialized view"},
	}
	var nodes strings.Builder
	for _, node := range Of(tables, &catalog.Catalog{}, nil) {
		fmt.Fprint(&nodes, node.ID, node.Inputs, " ")
	}
	const want = "database:crm[] table:a[database:crm] table:b[topic:shop.public.b] table:c[] table:d[] topic:shop.public.b[] "
	if got := nodes.String(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

package lake_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

func Example() {
	ctx := context.Background()
	accounts, err := lake.Open(memory.New(nil), lake.Options{}).Table("accounts")
	if err != nil {
		log.Fatal(err)
	}
	config := lakefmt.DefaultConfig()
	config.Key = []string{"name"}
	shape := &lakefmt.Shape{Schema: schema.Schema{Columns: []schema.Column{
		{Name: "name", Type: schema.Type{Kind: schema.String}},
		{Name: "balance", Type: schema.Type{Kind: schema.Int64}},
	}}}
	for _, balance := range []int64{100, 70} {
		event := lakefmt.Event{Shape: shape, Row: schema.Row{}.AppendString("savings").AppendInt(balance)}
		if _, err := accounts.Write(ctx, &lakefmt.Batch{Config: &config, Events: []lakefmt.Event{event}}); err != nil {
			log.Fatal(err)
		}
	}

	view, err := accounts.View(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for change, err := range view.Changes(ctx, lakefmt.ChangeQuery{Through: lakefmt.Latest}) {
		if err != nil {
			log.Fatal(err)
		}
		after, err := view.Schema().Split(change.After, nil)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%c %s %d\n", change.Op, after[0].Bytes(), after[1].Int())
	}
	// Output:
	// i savings 100
	// u savings 70
}

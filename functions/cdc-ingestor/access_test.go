package ingestor_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/host/settings"
)

const (
	shopAccess = `LAKE_ACCESS=shop-cdc: {token: s3cret, write: ["shop_*", all]}`
	shopTables = `LAKE_TABLES={defaults: {key: [id]}, tables: {payroll: {topics: [shop.pay]}}}`
	asShop     = "Authorization: Bearer s3cret"
	ingest     = "POST /function/cdc-ingestor"
)

func gatewayOf(t *testing.T, a *app.App) *server.Server {
	t.Helper()
	gateway, err := server.Gateway(a, ingestor.Function, compactor.Function)
	if err != nil {
		t.Fatal(err)
	}
	return gateway
}

func expectTables(t *testing.T, a *app.App, want string) {
	t.Helper()
	if names, err := a.Lake.Tables(t.Context()); err != nil || fmt.Sprint(names) != want {
		t.Errorf("the lake has %v (%v), want %s", names, err, want)
	}
}

func TestANamedTokenWritesOnlyItsTables(t *testing.T) {
	var log bytes.Buffer
	a := apptest.With(t, app.Options{Log: slog.New(slog.NewJSONHandler(&log, nil))}, shopAccess, shopTables)
	h := gatewayOf(t, a)
	on := func(topic string) string {
		return fmt.Sprintf(`{"topic":%q,"partition":0,"offset":0,"key":{"id":1},"value":{"op":"c","after":{"id":1}}}`+"\n", topic)
	}
	apptest.Call(t, h, ingest, on("shop.a")+on("shop.pay"), asShop).Expect(403, "may not write table payroll")
	apptest.Call(t, h, ingest, on("shop.a")+on("other"), asShop).Expect(403, "may not write table other")
	apptest.Call(t, h, ingest+"?table=payroll&op=insert_overwrite_table", "", asShop).Expect(403)
	expectTables(t, a, "[]")

	lags := `X-Cdclake-Lag: [{"name":"shop.a/0","records":1},{"name":"shop.pay/0","records":1}]`
	apptest.Call(t, h, ingest, on("shop.a")+on("shop.b"), asShop, lags).Expect(200)
	expectTables(t, a, "[shop_a shop_b]")
	if want := `"token":"shop-cdc","tables":["shop_a","shop_b"]`; !strings.Contains(log.String(), want) || strings.Contains(log.String(), "s3cret") {
		t.Errorf("the log lacks %s, or has the token:\n%s", want, &log)
	}
	if report, err := a.Status.Report(t.Context(), ""); err != nil || len(report.Lags) != 1 || report.Lags[0].Table != "shop_a" {
		t.Errorf("the status is %+v (%v), want one lag", report, err)
	}

	apptest.Call(t, h, ingest+"?table=shop_a&op=insert_overwrite_table", "", asShop).Expect(200)
	if view, err := a.View(t.Context(), "shop_a"); err != nil || len(view.Audit()) != 1 || view.Audit()[0].Who != "token shop-cdc" {
		t.Errorf("the overwrite is not recorded under the token's name (%v)", err)
	}
	apptest.Call(t, h, "POST /function/compactor?table=shop_b&force=true", "", asShop).Expect(200, "shop_b", "!shop_a")
	apptest.Call(t, h, "POST /function/compactor?table=payroll", "", asShop).Expect(403, "may not write")
	// A handler that nothing has told of the caller must not take the token for one of the whole lake.
	apptest.Call(t, ingestor.New(a), "POST /?table=payroll", on("x"), asShop).Expect(403)
}

func TestTheSpoolKeepsToTheSendersRights(t *testing.T) {
	a := apptest.New(t, shopAccess, shopTables)
	h := gatewayOf(t, a)
	send := func(query, topic, source string, offset int) apptest.Answer {
		value := fmt.Sprintf(`{"op":"c","after":{"id":1},"source":{"name":"db","db":"app","table":%q}}`, source)
		return apptest.Call(t, h, ingest+query, value, asShop, "X-Topic: "+topic, "X-Kafka-Partition: 0", fmt.Sprint("X-Kafka-Offset: ", offset))
	}
	send("", "shop.pay", "a", 0).Expect(403, "payroll")
	send("?table=payroll", "shop.a", "a", 0).Expect(403, "payroll")
	send("", "shop.a", "a", 0).Expect(202)
	send("", "all", "a", 0).Expect(202)
	send("", "all", "b", 1).Expect(202)
	if _, err := a.Spool.Adopt(t.Context()); !strings.Contains(fmt.Sprint(err), "token shop-cdc may not write table all_b") {
		t.Errorf("the drain gave %v", err)
	}
	expectTables(t, a, "[shop_a]")

	widened := apptest.With(t, app.Options{Store: a.Lake.Store()}, `LAKE_ACCESS=shop-cdc: {token: s3cret, write: ["all*"]}`, shopTables)
	if _, err := widened.Spool.Adopt(t.Context()); err != nil {
		t.Error(err)
	}
	expectTables(t, a, "[all all_b shop_a]")
}

func TestHidingAKnownKeyOrPartitionStopsTheStart(t *testing.T) {
	for _, column := range []string{"id", "at"} {
		s, err := settings.Load(settings.Env{Variables: map[string]string{
			"LAKE_TABLES": `tables: {t: {key: [id], partition: ["day(at) as day"]}}`,
			"LAKE_ACCESS": "\na: {token: s3cret, read: t, hide: {t: " + column + "}}",
		}})
		if err == nil {
			_, err = app.New(t.Context(), s, app.Options{})
		}
		if want := "LAKE_ACCESS, line 2: column " + column + " is part of the key"; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

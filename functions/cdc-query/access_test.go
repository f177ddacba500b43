package cdcquery_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const (
	guardedTables = `LAKE_TABLES={defaults: {publish: {every: 0s}}, tables: {t: {key: [id]}, tickets: {key: [id]}, payroll: {key: [id]}, log: {keyless: true}}}`
	namedTokens   = `LAKE_ACCESS=
support: {token: support-token, read: [t, "ticket*", log], hide: {t: [card], log: [card]}}
feeder:  {token: feeder-token, write: ["ticket*"]}
nosy:    {token: nosy-token, read: [t], hide: {"t*": [id]}}`
)

// secrets are what no answer to the token support may hold, unless its request did.
var secrets = []string{"card", "VISA", "payroll", "salary", "-token"}

// guardedRig returns one rig as an administrator, and one with the token support.
func guardedRig(t *testing.T) (admin, support *rig) {
	admin = newRig(t, guardedTables, namedTokens, "LAKE_WRITE_TOKEN=admin-token")
	admin.token = "admin-token"
	return admin, admin.as("support-token")
}

func (r *rig) as(token string) *rig {
	next := *r
	next.token = token
	return &next
}

func (r *rig) keepsSecrets(request, text string) {
	r.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) && !strings.Contains(request, secret) {
			r.Errorf("%s tells of %s: %.1500s", request, secret, text)
		}
	}
}

// probe is a request to a route, and what a restricted token must get.
type probe struct {
	query, body string
	status      int
	want        string
}

var forbiddenTables = []probe{{"?table=payroll", "", 403, "may not read"}, {"?table=absent", "", 403, "may not read"}}

func ofOneTable(probes ...probe) []probe {
	return slices.Concat(probes, forbiddenTables, []probe{{"?table=ticket", "", 404, "tickets"}})
}

var wholeLake = []probe{{"", "", 403, "whole lake"}, {"?force=true", "", 403, "whole lake"}, {"?table=t", "", 403, "may only read"}}

// probes has an entry for each route of the OpenAPI document.
var probes = map[string][]probe{
	"POST /function/cdc-ingestor": {{"?table=t&input=rows", `{"id":9}`, 403, "may only read"}},
	"GET /function/cdc-query": ofOneTable(
		probe{"?table=t", "", 200, `"before":{"id":1,"v":"a"},"after":{"id":1,"v":"b"}`},
		probe{"?table=t&net=true", "", 200, `"after":{"id":1,"v":"b"}`},
		probe{"?table=t&key=2", "", 200, `"before":{"id":2,"v":"a"},"after":null`},
		probe{"?table=t&last=1", "", 200, `"op":"d"`},
		probe{"?table=t&from=snapshot", "", 200, `"after":{"id":1,"v":"b"}`},
		probe{"?table=t&format=debezium&schemas=true", "", 200, `"field":"v"`},
		probe{"?table=t&format=delta", "", 200, `{"id":1,"v":"b","_change_type":"update_postimage"`},
		probe{"?table=t&format=csv", "", 200, "id,v,_change_type"},
		probe{"?table=t&format=parquet", "", 200, "_change_type"},
		probe{"?table=t&format=arrow", "", 200, "_change_type"},
	),
	"GET /function/cdc-query/rows": ofOneTable(
		probe{"?table=t", "", 200, `[{"id":1,"v":"b"}]`},
		probe{"?table=t&key=1&columns=v", "", 200, `[{"v":"b"}]`},
		probe{"?table=t&view=read_optimized", "", 200, `{"id":1,"v":"a"}`},
		probe{"?table=t&format=csv", "", 200, "id,v"},
		probe{"?table=t&format=parquet", "", 200, "PAR1"},
		probe{"?table=t&format=arrow", "", 200, "id"},
		probe{"?table=t&columns=card", "", 400, `no column \"card\": choose among id, v"`},
		probe{"?table=t&columns=car", "", 400, "choose among id, v"},
	),
	"GET /function/cdc-query/timeline": ofOneTable(probe{"?table=t", "", 200, "deltacommit"}),
	"GET /function/cdc-query/dead-letters": ofOneTable(
		probe{"?table=t", "", 403, "hidden from this token"}, probe{"?table=tickets", "", 200, `"reason"`},
		probe{"?table=t&order=newest", "", 403, "hidden from this token"},
	),
	"GET /function/cdc-query/schema":   ofOneTable(probe{"?table=t", "", 200, `"name":"v"`}),
	"GET /function/cdc-query/status":   ofOneTable(probe{"", "", 200, `"table":"tickets"`}, probe{"?table=t", "", 200, `"dead_letters":1`}),
	"GET /function/cdc-query/files":    ofOneTable(probe{"?table=t", "", 200, ".parquet"}),
	"GET /function/cdc-query/location": ofOneTable(probe{"?table=t", "", 200, `"location":"/t"`}),
	"GET /function/cdc-query/lineage":  {{"", "", 200, `"name":"tickets"`}},
	"GET /function/cdc-query/tables":   {{"", "", 200, `"name":"tickets"`}},
	"GET /function/cdc-query/iceberg/v1/config": {
		{"", "", 200, "endpoints"},
		{"/../namespaces/default/tables", "", 200, `{"identifiers":[{"name":"tickets","namespace":["default"]}]}`},
		{"/../namespaces/default/tables/tickets", "", 200, "metadata-location"},
		{"/../namespaces/default/tables/t", "", 403, "ForbiddenException"},
		{"/../namespaces/default/tables/payroll", "", 403, "ForbiddenException"},
	},
	"GET /function/cdc-query/ui/":          {{"", "", 200, "<html"}},
	"GET /function/cdc-query/openapi.json": {{"", "", 200, "openapi"}},
	"POST /function/compactor":             wholeLake,
	"POST /function/cleaner":               wholeLake,
	"POST /function/cdc-sql": {
		{"", "FROM t", 200, `"rows":[{"id":1,"v":"b"}]`},
		{"?format=csv", "FROM table_changes('t', 'earliest')", 200, "id,v,_change_type"},
		{"", "FROM information_schema.columns", 200, "tickets"},
		{"", "FROM payroll", 403, "may not read"},
		{"", "DELETE FROM t", 403, "may only read"},
		{"", "", 200, `"rows":[]`},
	},
	"GET /healthz": {{"", "", 200, "ok"}},
	"GET /readyz":  {{"", "", 200, "ok"}},
	"GET /metrics": {{"", "", 200, `cdclake_table_rows{table="t"} 1`}},
}

func TestEveryRouteWithARestrictedToken(t *testing.T) {
	admin, support := guardedRig(t)
	admin.commit(`{"id":1,"card":"VISA-1","v":"a"}`, `{"id":2,"card":"VISA-2","v":"a"}`)
	admin.commit(`{"id":1,"card":"VISA-3","v":"b"}`, "-2", `{"card":"VISA with no key"}`)
	admin.post("cdc-ingestor?table=tickets&input=rows", `{"id":1}`+"\n"+`{"no":"key"}`)
	admin.post("cdc-ingestor?table=payroll&input=rows", `{"id":1,"salary":5}`,
		"X-Cdclake-Lag", `[{"name":"payroll/0","records":5,"error":"salary"},{"name":"t/0","error":"card VISA"}]`)

	untried := maps.Clone(probes)
	for path, item := range admin.document().Paths.Map() {
		for method, operation := range item.Operations() {
			route := method + " " + path
			if probes[route] == nil {
				t.Errorf("%s has no probes: add some that show what a restricted token gets there", route)
			}
			delete(untried, route)
			if !admin.served(path) {
				continue
			}
			for _, p := range probes[route] {
				target := strings.Replace(path+p.query, "/config/..", "", 1)
				a := support.do(method, target, p.body)
				if a.status != p.status || !strings.Contains(a.body, p.want) {
					t.Errorf("%s %s %s: got %d %.600s, want %d with %s", method, target, p.body, a.status, a.body, p.status, p.want)
				}
				if open := operation.Security != nil && len(*operation.Security) == 0; !open {
					support.keepsSecrets(target+p.body, fmt.Sprint(a.header)+a.body)
				}
			}
		}
	}
	if len(untried) > 0 {
		t.Errorf("these have probes, and are not described: %v", slices.Sorted(maps.Keys(untried)))
	}
	cursor := admin.page("/rows?table=payroll").Cursor
	support.refuses("/rows?cursor="+cursor, 403, "may not read table payroll")
	cursor = admin.page("/rows?table=t&columns=card").Cursor
	support.refuses("/rows?cursor="+cursor, 400, "has no column")
	admin.as("feeder-token").refuses("/tables", 403, "may only write")
	admin.as("nosy-token").refuses("?table=t", 403, "part of the key or the partitioning")
	if status := support.get("/status?table=t").body; !strings.Contains(status, "kafka_stopped") {
		t.Errorf("the status hides that the table's connector has stopped: %s", status)
	}
}

func TestNamedTokensAloneLeaveNoRouteOpen(t *testing.T) {
	r := newRig(t, namedTokens)
	paths := r.as("support-token").document().Paths.Map()
	for path, item := range paths {
		for method, operation := range item.Operations() {
			if operation.Security != nil && len(*operation.Security) == 0 || !r.served(path) {
				continue
			}
			target, body := path+"?table=t", ""
			if path == "/function/cdc-sql" {
				target, body = path, "SELECT 1"
			}
			for _, token := range []string{"", "support", "wrong"} {
				r.equal(method+" "+path+" with the token "+token, r.as(token).do(method, target, body).status, http.StatusUnauthorized)
			}
		}
	}
}

func TestFollowersOfOnePollEachSeeTheirOwnColumns(t *testing.T) {
	admin, support := guardedRig(t)
	admin.commit(`{"id":1,"card":"VISA-1","v":"a"}`)
	var streams []*bufio.Scanner
	for _, r := range []*rig{admin, support} {
		response := r.open(http.MethodGet, "/function/cdc-query?table=t&from=latest", "", "Accept", events)
		defer response.Body.Close()
		streams = append(streams, bufio.NewScanner(response.Body))
	}
	for i := range 4 {
		admin.commit(fmt.Sprintf(`{"id":1,"card":"VISA-1","v":"%d"}`, i))
		for n, want := range []string{`"after":{"id":1,"card":"VISA-1","v":"%d"}`, `"after":{"id":1,"v":"%d"}`} {
			for streams[n].Scan() && !strings.HasPrefix(streams[n].Text(), "data:") {
				continue
			}
			if got := streams[n].Text(); !strings.Contains(got, fmt.Sprintf(want, i)) {
				t.Fatalf("follower %d got %s", n, got)
			}
		}
	}
}

// insertEvent is an insert with a schema. Each column is "name type value".
func insertEvent(id int, columns ...string) string {
	fields, values := `{"field":"id","type":"int32"}`, fmt.Sprintf(`"id":%d`, id)
	for _, column := range columns {
		parts := strings.Fields(column)
		fields += fmt.Sprintf(`,{"field":%q,"type":%q,"optional":true}`, parts[0], parts[1])
		values += fmt.Sprintf(`,%q:%s`, parts[0], parts[2])
	}
	return fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","optional":true,"fields":[%s]}]},`+
		`"payload":{"op":"c","after":{%s},"source":{"connector":"postgresql","lsn":%d,"ts_ms":%[3]d}}}`+"\n", fields, values, id)
}

func TestAHiddenColumnStaysHiddenUnderAnotherName(t *testing.T) {
	const v, card, pan, number = `v string "a"`, `card string "VISA"`, `pan string "VISA"`, `number string "VISA"`
	for name, batches := range map[string][]string{
		"renamed twice":            {insertEvent(1, card, v), insertEvent(2, pan, v), insertEvent(3, number, v)},
		"renamed to the name":      {insertEvent(1, pan, v), insertEvent(2, card, v)},
		"renamed in the first":     {insertEvent(1, card, v) + insertEvent(2, pan, v)},
		"renamed before a late":    {insertEvent(1, card, v), insertEvent(3, pan, v) + insertEvent(2, card, v)},
		"superseded":               {insertEvent(1, card, v), insertEvent(2, v), insertEvent(3, v, "card boolean true")},
		"superseded, then renamed": {insertEvent(1, card, v), insertEvent(2, v), insertEvent(3, v, "card boolean true"), insertEvent(4, v, "pan boolean true")},
		"in another case":          {insertEvent(1, `Card string "VISA"`, v)},
	} {
		t.Run(name, func(t *testing.T) {
			admin, support := guardedRig(t)
			for _, batch := range batches {
				admin.post("cdc-ingestor?table=t", batch)
			}
			header, _, _ := strings.Cut(support.ok(support.get("/rows?table=t&format=csv")), "\n")
			support.equal("the columns", strings.TrimSpace(header), "id,v")
			for _, path := range []string{"?table=t", "/schema?table=t", "/status"} {
				support.keepsSecrets(path, support.ok(support.get(path)))
			}
		})
	}
}

func TestTheStatusPointsOutAHiddenNameThatTheTableLacks(t *testing.T) {
	admin, support := guardedRig(t)
	admin.commit(`{"id":1,"cards":"a"}`)
	for r, want := range map[*rig]bool{admin: true, support: false} {
		r.equal("the advice for "+r.token, strings.Contains(r.ok(r.get("/status")), "hide_unmatched"), want)
	}
	admin.commit(`{"id":1,"card":"a"}`)
	admin.equal("the advice once it has it", strings.Contains(admin.ok(admin.get("/status")), "hide_unmatched"), false)
}

func TestALaterColumnIsNotHidden(t *testing.T) {
	admin, support := guardedRig(t)
	for _, batch := range []string{insertEvent(1, `card string "VISA"`), insertEvent(2), insertEvent(3, `note string "n"`)} {
		admin.post("cdc-ingestor?table=t", batch)
	}
	support.equal("the row", support.page("/rows?table=t&key=3").Rows, "[map[id:3 note:n]]")
}

func TestPagesOfATableWithNoKeyTellNoHashOfItsRows(t *testing.T) {
	admin, support := guardedRig(t)
	for i := range 3 {
		admin.post("cdc-ingestor?table=log", insertEvent(2*i+1, `card string "VISA"`)+insertEvent(2*i+2, `card string "VISA"`))
	}
	var rows []object
	for p := (page{More: true}); p.More; {
		p = support.page("/rows?table=log&limit=2&cursor=" + p.Cursor)
		rows = append(rows, p.Rows...)
		state := decode[struct {
			S struct{ R struct{ Key []byte } }
		}](string(must(base64.RawURLEncoding.DecodeString(p.Cursor))[4:]))
		support.equal("the cursor's key", state.S.R.Key, []byte{byte(len(rows))})
	}
	support.equal("the rows", rows, support.page("/rows?table=log").Rows)
	support.equal("their number", len(rows), 6)
}

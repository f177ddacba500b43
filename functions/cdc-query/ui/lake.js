// The first page: every table and its health, and the readers that lag.

import { address, card, empty, grid, h, health, stat, update, warnings } from "./dom.js";
import { ago, count, counted, duration } from "./format.js";

export function lakePage() {
  const element = h(".stack");
  return { element, show: (status) => update(element, draw(status)) };
}

function draw({ healthy, tables, spool, lags, warnings: general }) {
  const sum = (figure) => tables.reduce((total, t) => total + t[figure], 0);
  const named = tables.flatMap((t) => (t.warnings ?? []).map((w) => ({ ...w, message: `${t.table}: ${w.message}` })));
  return [
    h(".title", h("h1", "Overview"), health(healthy)),
    h(".stats",
      stat("Rows", count(sum("rows")), `in ${counted(tables.length, "table")}`),
      stat("Changes a second", count(sum("changes_per_second")), "over the last minute"),
      stat("Spooled records", count(spool.depth), spool.depth ? `the oldest ${duration(spool.oldest_seconds)} ago` : "none waiting"),
      stat("Dead letters", count(sum("dead_letters")), "records set aside")),
    warnings([...(general ?? []), ...named]),
    card("Tables", null, tables.length ? grid(tableColumns, tables)
      : empty("There are no tables yet. One appears when its first events reach cdc-ingestor.")),
    lags?.length ? card("Connectors and streams", null, grid(lagColumns, lags)) : null,
  ];
}

const tableColumns = [
  ["Table", (t) => h("a", { href: address({ table: t.table }) }, t.table)],
  ["Health", (t) => health(t.healthy)],
  ["Rows", (t) => count(t.rows), "number"],
  ["Changes/s", (t) => count(t.changes_per_second), "number"],
  ["Freshness", (t) => (t.freshness_seconds == null ? "–" : duration(t.freshness_seconds)), "number"],
  ["Files", (t) => count(t.files), "number"],
  ["Last commit", (t) => ago(t.instant), "number"],
];

const lagColumns = [
  ["Name", (lag) => lag.name],
  ["Kind", (lag) => lag.kind],
  ["Table", (lag) => lag.table],
  ["Records behind", (lag) => count(lag.records), "number"],
  ["Time behind", (lag) => (lag.seconds ? duration(lag.seconds) : "–"), "number"],
  ["Stopped by", (lag) => lag.error, "prose"],
];

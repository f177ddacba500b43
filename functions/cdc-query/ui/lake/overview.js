// The first page: every table with its health and its formats, and all that feeds the tables.

import { address } from "../lib/address.js";
import { h, update } from "../lib/dom.js";
import { ago, count, counted, duration, unknown } from "../lib/format.js";
import { card, empty, grid, health, link, stat, title, warnings } from "../lib/parts.js";
import { figuresOf, onPulse, status } from "../lib/status.js";
import { formatLag } from "../table/formats.js";
import { feeders } from "./sources.js";

/** @param {Place} place */
export function overviewPage({ signal }) {
  const [badge, body] = [h("span"), h(".stack")];
  onPulse(signal, () => {
    update(badge, status.value && health(status.value.healthy));
    update(body, status.value ? draw(status.value) : !status.failure && empty("Loading…"));
  });
  return h(".stack", title("Overview", badge), body);
}

/** @param {Status} lake */
function draw(lake) {
  const { tables, spool } = lake;
  const read = tables.flatMap((t) => figuresOf(t) ?? []);
  const unread = tables.length - read.length;
  /** @param {"rows" | "changes_per_second" | "dead_letters"} figure */
  const sum = (figure) => (unread && !read.length ? unknown : (unread ? "≥ " : "") + count(read.reduce((total, t) => total + t[figure], 0)));
  const named = tables.flatMap((t) => t.warnings.map((w) => ({ ...w, message: `${t.table}: ${w.message}` })));
  const all = [...(lake.warnings ?? []), ...named];
  return [
    h(".stats",
      stat("Rows", sum("rows"), unread ? `${counted(unread, "table")} could not be read` : `in ${counted(tables.length, "table")}`),
      stat("Changes a second", sum("changes_per_second"), "over the last minute"),
      all.some((w) => w.code === "lag_unknown") ? stat("Spooled records", unknown, "could not be measured")
        : stat("Spooled records", count(spool.depth), spool.depth ? `the oldest ${duration(spool.oldest_seconds)} ago` : "none waiting"),
      stat("Dead letters", sum("dead_letters"), "records set aside")),
    h(".stack", warnings(all.filter((w) => !w.advice))),
    card("Tables", null, tables.length ? grid("Tables", columns, tables)
      : empty("There are no tables yet. One appears with the first events, or when cdclake sync starts.")),
    h(".stack", feeders(lake)),
    h(".stack", warnings(all.filter((w) => w.advice))),
  ];
}

/**
 * @param {(figures: Figures) => Child} cell
 * @returns {(table: TableStatus) => Child}
 */
const ifRead = (cell) => (t) => (t.version === undefined ? unknown : cell(t));

/** @type {import("../lib/parts.js").GridColumn<TableStatus>[]} */
const columns = [
  ["Table", (t) => link(address({ table: t.table }), t.table)],
  ["Health", (t) => health(t.healthy)],
  ["Rows", ifRead((t) => count(t.rows)), "number"],
  ["Changes/s", ifRead((t) => count(t.changes_per_second)), "number"],
  ["Freshness", ifRead((t) => duration(t.freshness_seconds)), "number"],
  ["Last commit", ifRead((t) => ago(t.instant)), "number"],
  ["Hudi lag", ifRead((t) => formatLag(t, "hudi")), "number"],
  ["Iceberg lag", ifRead((t) => formatLag(t, "iceberg")), "number"],
  ["Delta lag", ifRead((t) => formatLag(t, "delta")), "number"],
];

// A table's columns, how they came to be, its savepoints, and who has destroyed or replaced something in it.

import { address } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { dateTime, millis } from "../lib/format.js";
import { panel } from "../lib/panel.js";
import { card, empty, grid, link } from "../lib/parts.js";
import { changesOf } from "../lib/status.js";

/** @param {TablePlace} place */
export const schemaTab = ({ table, signal }) =>
  panel(signal, { load: (signal) => get("schema", { table }, signal), follows: changesOf(table), draw }).element;

/** @param {Schema} schema */
function draw({ table, key, columns, history, audit, savepoints }) {
  if (!columns.length) return empty("The table has no columns yet.");
  const notes = (/** @type {Column} */ c) => [key.includes(c.name) && "key", c.required && "not null", c.derived && "derived", c.dropped && "dropped"];
  const change = (/** @type {ColumnChange} */ c) =>
    h("li", h(`span.op.${c.change}`, c.change), h("bdi", c.column), h("span.note", c.was ? `${c.was} → ${c.type}` : c.type));
  const steps = history.toReversed().map((step) =>
    h("li", h("time", dateTime(millis(step.instant)), h("span.note", ` · version ${step.version}`)), h("ul", step.changes.map(change))));
  return h(".pair",
    card("Columns", null, grid("Columns", [
      ["Name", (c) => c.name, "data"],
      ["Type", (c) => h("span", { title: c.semantic ?? "" }, c.type), "data"],
      ["Notes", (c) => notes(c).map((note) => note && h("span.pill", note))],
    ], columns)),
    card("History", null, h("ol.steps", steps)),
    savepoints && card("Savepoints", null, grid("Savepoints", [
      ["Name", (s) => link(address({ table, tab: "rows", as_of: `savepoint:${s.name}` }), s.name)], ["Keeps the rows of", (s) => dateTime(millis(s.instant))],
    ], savepoints)),
    audit && card("Audit", null, grid("Audit", [
      ["Time", (a) => dateTime(millis(a.instant))], ["Operation", (a) => a.operation], ["By", (a) => a.who], ["Detail", (a) => a.detail, "prose"],
    ], audit.toReversed())));
}

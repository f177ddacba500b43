// The tabs that list things: rows, the schema with its history, and dead letters.

import { card, empty, grid, h, paged } from "./dom.js";
import { historyAddress } from "./feed.js";
import { dateTime, millis, value } from "./format.js";

export function rows({ table, schema, signal }) {
  const keyOf = (row) => Object.fromEntries(schema.key.map((name) => [name, row[name]]));
  const cell = (name) => (row) =>
    (schema.key.includes(name) ? h("a", { href: historyAddress(table, keyOf(row)) }, value(row[name])) : value(row[name]));
  return card("Rows", null, paged("rows", { table }, "rows", signal, (items) =>
    items.length ? grid(Object.keys(items[0]).map((name) => [name, cell(name), "data"]), items) : empty("The table has no rows.")));
}

export function schemaHistory({ schema }) {
  const notes = (c) => [schema.key.includes(c.name) && "key", c.required && "not null", c.derived && "derived", c.dropped && "dropped"];
  const columns = [
    ["Name", (c) => c.name, "data"],
    ["Type", (c) => h("span", { title: c.semantic ?? "" }, c.type), "data"],
    ["Notes", (c) => notes(c).map((note) => note && h("span.pill", note))],
  ];
  const change = (c) => h("li", h(`span.op.${c.change}`, c.change), h("bdi", c.column), h("span.note", c.was ? `${c.was} → ${c.type}` : c.type));
  const step = (s) => h("li", h("time", dateTime(millis(s.instant)), h("span.note", ` UTC · version ${s.version}`)), h("ul", s.changes.map(change)));
  return h(".pair",
    card("Columns", null, grid(columns, schema.columns)),
    card("History", null, h("ol.steps", schema.history.toReversed().map(step))));
}

export function deadLetters({ table, signal }) {
  const place = ({ record, topic, partition, offset }) => (topic ? `${topic}, partition ${partition}, offset ${offset}` : `record ${record}`);
  const letter = (l) => h("article.letter",
    h("p", l.reason), h("p.note", `${dateTime(millis(l.instant))} UTC · ${place(l.place)}`), h("pre", excerpt(l.raw ?? "")));
  return card("Dead letters", null, paged("dead-letters", { table }, "dead_letters", signal, (letters) =>
    letters.length ? h("div", letters.map(letter)) : empty("No record has been set aside.")));
}

function excerpt(base64) {
  const length = 8000;
  const head = Uint8Array.from(atob(base64.slice(0, length)), (c) => c.charCodeAt(0));
  return new TextDecoder().decode(head) + (base64.length > length ? "…" : "");
}

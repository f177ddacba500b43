// A table's rows, now or as of any moment that is kept.

import { address, go } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { downloads } from "../lib/download.js";
import { counted, justBefore } from "../lib/format.js";
import { members } from "../lib/json.js";
import { listPanel } from "../lib/panel.js";
import { card, cell, form, grid, link, value } from "../lib/parts.js";
import { boundField, followsUntil, moment, offerEarliest, toBound } from "./bound.js";
import { historyAddress } from "./change.js";

/** @type {import("../lib/api.js").Listing<Row>} */
const rows = { route: "rows", member: "rows", parse: members };

/** @param {TablePlace} place */
export function rowsTab({ table, params: { as_of: asOf, partition }, signal }) {
  const at = (/** @type {string | undefined} */ bound) => ({ table, tab: "rows", as_of: bound, partition });
  /** @type {string[]} */
  let key = [];
  const list = listPanel(signal, {
    listing: rows,
    params: { table, as_of: asOf, partition },
    size: 100,
    async prepare(signal) {
      key = (await get("schema", { table }, signal)).key;
    },
    none: `${partition ? `The partition ${partition}` : "The table"} ${asOf ? "had no rows then" : "has no rows"}.`,
    follows: followsUntil(table, asOf),
    explain: offerEarliest(at),
    draw: ({ items, more, instant = "" }) => [
      h("p.caption",
        h("span", more && "The first ", counted(items.length, "row"), partition && ` of ${partition}`, " as of ", link(address(at(instant)), moment(instant))),
        link(address(at(justBefore(instant))), "One commit earlier"),
        asOf && link(address({ table, tab: "difference", from: instant }), "What has changed since")),
      rowGrid(table, key, items),
    ],
  });
  const files = downloads(signal, table, () => ({ route: "rows", params: { table, as_of: list.loader.value?.instant ?? asOf, partition } }));
  const lookup = form((text) => go(at(toBound(text("as-of")))), boundField("As of", "as-of", asOf, "now, or 2h, or a time in UTC"),
    h("button.primary", { id: "show" }, "Show"), (asOf || partition) && link(address({ table, tab: "rows" }), "All rows now"));
  return card("Rows", [lookup, files.buttons], files.outcome, list.element);
}

/**
 * @param {string} table
 * @param {string[]} key
 * @param {Row[]} items
 */
function rowGrid(table, key, items) {
  const history = (/** @type {Row} */ row) => historyAddress(table, key.map((name) => [name, row.get(name) ?? "null"]));
  /** @type {(name: string) => import("../lib/parts.js").GridColumn<Row>} */
  const column = (name) => [name, (row) => (key.includes(name) ? link(history(row), value(row.get(name))) : cell(row.get(name))), "data"];
  return grid("Rows", [...items[0].keys()].map(column), items);
}

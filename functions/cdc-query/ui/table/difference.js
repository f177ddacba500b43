// What changed between two moments: each row's net change, or every change.

import { address, go } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { downloads } from "../lib/download.js";
import { count, counted } from "../lib/format.js";
import { listPanel } from "../lib/panel.js";
import { card, empty, field, form, link } from "../lib/parts.js";
import { boundField, followsUntil, moment, offerEarliest, toBound } from "./bound.js";
import { changeList, changes } from "./change.js";

/** @param {TablePlace} place */
export function differenceTab({ table, params, signal }) {
  const { from, to } = params;
  const every = params.every === "true";
  const lookup = form(
    (text) => go({ table, tab: "difference", from: toBound(text("from")) ?? "earliest", to: toBound(text("to")), every: text("every") || undefined }),
    boundField("From", "from", from, "2h, or a time in UTC"), boundField("To", "to", to, "now"),
    field("Every change", "every", { type: "checkbox", value: "true", checked: every }), h("button.primary", { id: "show" }, "Show"));
  if (!from) return card("Difference", lookup, empty("Enter a time, or tick two of ", link(address({ table, tab: "commits" }), "the commits"), "."));

  const query = { table, from, to, net: String(!every) };
  const list = listPanel(signal, {
    listing: changes, params: query, size: 200, follows: followsUntil(table, to),
    none: every ? "Nothing was committed in this time." : "The rows are the same at both moments.",
    explain: offerEarliest((earliest) => ({ ...params, from: earliest })),
    draw: (page) => [summary(table, page), changeList(table, page.items)],
  });
  const files = downloads(signal, `${table}-changes`, () => ({ route: "", params: query }));
  return card("Difference", [lookup, files.buttons], files.outcome, list.element);
}

/**
 * @param {string} table
 * @param {Page<Change>} page
 */
function summary(table, { items, more, from, to }) {
  const rowsAt = (/** @type {string | undefined} */ instant) => link(address({ table, tab: "rows", as_of: instant }), moment(instant));
  const total = (/** @type {string} */ op, /** @type {string} */ kind) => {
    const n = items.filter((change) => change.op === op).length;
    return n > 0 && h(`span.op.${kind}`, `${count(n)} ${kind}`);
  };
  return h("p.caption", h("span", more && "The first ", counted(items.length, "change"), " from ", rowsAt(from), to && [" to ", rowsAt(to)]),
    h("span", total("i", "inserted"), total("u", "updated"), total("d", "deleted")));
}

// Every change of one row.

import { go } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { members, unquote } from "../lib/json.js";
import { listPanel, panel } from "../lib/panel.js";
import { card, empty, field, form } from "../lib/parts.js";
import { changesOf } from "../lib/status.js";
import { changeList, changes } from "./change.js";

/** @param {TablePlace} place */
export function historyTab({ table, params: { key }, signal }) {
  const hint = h("div");
  const lookup = panel(signal, {
    /** @returns {Promise<string[]>} */
    load: async (signal) => (await get("schema", { table }, signal)).key,
    follows: changesOf(table),
    // The list says why, if there is one.
    explain: () => key !== undefined && h("span"),
    draw(columns) {
      update(hint, empty(columns.length ? "Enter a key, or follow one from the changes or the rows." : "This table has no key, so a row has no history of its own."));
      return columns.length > 0 && keyForm(table, columns, key);
    },
  });
  if (key === undefined) return card("Row history", lookup.element, hint);
  return card("Row history", lookup.element, listPanel(signal, {
    listing: changes, params: { table, key }, size: 100, none: "The feed holds no change of this key.", follows: changesOf(table),
    draw: ({ items }) => changeList(table, items),
  }).element);
}

/**
 * @param {string} table
 * @param {string[]} columns
 * @param {string} key as the API takes it
 */
function keyForm(table, columns, key = "") {
  const known = keyValues(key, columns);
  const submit = (/** @type {(id: string) => string} */ text) =>
    go({ table, tab: "history", key: JSON.stringify(Object.fromEntries(columns.map((name, i) => [name, text(`key-${i}`)]))) });
  return form(submit, columns.map((name, i) => field(name, `key-${i}`, { defaultValue: known[i] ?? "" })), h("button.primary", "Show"));
}

/**
 * @param {string} key a JSON object, or the value of a key of one column
 * @param {string[]} columns
 */
function keyValues(key, columns) {
  try {
    const row = members(key);
    return row.size ? columns.map((name) => unquote(row.get(name) ?? "")) : [key];
  } catch {
    return [key];
  }
}

// The tables and views with their columns. A click puts a name in the statement.

import { get, read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { panel } from "../lib/panel.js";
import { card, empty } from "../lib/parts.js";
import { identifier } from "../lib/quote.js";
import { changesOf, status } from "../lib/status.js";

// The status does not tell when a view is defined.
const pause = 30_000;

/**
 * @param {AbortSignal} signal
 * @param {(name: string, isTable: boolean) => void} insert
 */
export function names(signal, insert) {
  /**
   * @param {string} name
   * @param {string} note
   */
  const word = (name, note, isTable = false) =>
    h("button.word", { title: `Insert ${name}`, onclick: () => insert(identifier(name), isTable) }, h("bdi", name), h("span.note", note));

  /** @param {LineageNode} node */
  function entry(node) {
    const list = h("div");
    let close = new AbortController();
    const opener = h("button.opener", { ariaExpanded: "false", ariaLabel: `Columns of ${node.name}`, onclick: toggle });
    function toggle() {
      close.abort();
      close = new AbortController();
      const open = opener.ariaExpanded === "false";
      opener.ariaExpanded = String(open);
      list.replaceChildren(...(open ? [panel(AbortSignal.any([signal, close.signal]), {
        load: (signal) => columnsOf(node, signal), follows: changesOf(node.name), draw: (columns) => columns.map((c) => word(c.name, c.type)),
      }).element] : []));
    }
    return h("li", { stamp: node.id }, opener, word(node.name, node.kind === "table" ? "" : "view", true), list);
  }

  return card("Tables and columns", null, panel(signal, {
    /** @returns {Promise<LineageNode[]>} */
    load: async (signal) => (await get("lineage", {}, signal)).nodes,
    pause: () => pause,
    follows: () => String(status.value?.tables.map((t) => t.table)),
    draw(nodes) {
      const readable = nodes.filter((node) => node.kind === "table" || node.kind.endsWith("view"));
      return readable.length ? h("ul.names", readable.map(entry)) : empty("There are no tables yet.");
    },
  }).element);
}

/**
 * @param {LineageNode} node
 * @param {AbortSignal} signal
 * @returns {Promise<Column[]>}
 */
async function columnsOf({ kind, name }, signal) {
  if (kind === "table") return (await get("schema", { table: name }, signal)).columns;
  const { value } = await read({ route: "cdc-sql", statement: `SELECT * FROM ${identifier(name)} LIMIT 0`, params: { read_only: "true" } }, signal);
  return value.columns.map((/** @type {Column} */ c) => ({ ...c, type: c.type.toLowerCase() }));
}

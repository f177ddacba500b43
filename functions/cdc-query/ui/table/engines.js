// How to open the table from another engine, and how fresh what that reads is.

import { address } from "../lib/address.js";
import { get, queryRoot } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { panel } from "../lib/panel.js";
import { card, empty } from "../lib/parts.js";
import { figuresOf, onStatus, tableStatus } from "../lib/status.js";
import { formatStats } from "./formats.js";
import { engines } from "./snippets.js";

/** @param {TablePlace} place */
export function enginesTab({ table, params, signal }) {
  const [engine, write] = [...engines].find(([name]) => name === params.engine) ?? [...engines][0];
  const figures = h(".stats");
  const snippet = panel(signal, {
    /** @returns {Promise<TableLocation>} */
    load: (signal) => get("location", { table }, signal),
    follows: () => String(tableStatus(table) !== undefined),
    draw(place) {
      const formats = figuresOf(tableStatus(table))?.publishing?.map((p) => p.format);
      if (!formats) return empty("The table's formats are not known yet.");
      const { note, code } = write({ ...place, formats, catalog: `${queryRoot}iceberg` });
      return [h("p.caption", note, code.join().includes("YOUR_") && " Put in your own values for those that start with YOUR_."), code.map(codeBlock)];
    },
  });
  onStatus(signal, () => {
    const t = figuresOf(tableStatus(table));
    update(figures, t && formatStats(t));
    snippet.redraw();
  });
  const choice = (/** @type {string} */ name) =>
    h("a", { id: `engine-${name}`, href: address({ table, tab: "engines", engine: name }), ariaCurrent: name === engine ? "page" : null }, name);
  return [figures, card("Open this table", h("nav.choices", { ariaLabel: "Engine" }, [...engines.keys()].map(choice)), snippet.element)];
}

/** @param {string} code */
function codeBlock(code) {
  const text = h("pre", { tabIndex: 0 }, code);
  const button = h("button", { ariaLive: "polite", onclick: copy, onblur: () => update(button, "Copy") }, "Copy");
  async function copy() {
    try {
      await navigator.clipboard.writeText(code);
      update(button, "Copied");
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(text);
      update(button, document.execCommand("copy") ? "Copied" : "Selected: copy it");
    }
  }
  return h(".code", { stamp: code }, text, button);
}

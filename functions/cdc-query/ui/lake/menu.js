// The menu of pages and tables, and the field that finds a table.

import { address } from "../lib/address.js";
import { byId, h, update } from "../lib/dom.js";
import { compact } from "../lib/format.js";
import { figuresOf, onPulse, status } from "../lib/status.js";

const filter = /** @type {HTMLInputElement} */ (byId("filter"));

/** @param {Place} place */
export function menu({ params, signal }) {
  /**
   * @param {Params} target
   * @param {Child[]} content
   */
  const entry = (target, ...content) =>
    h("a", { href: address(target), ariaCurrent: target.table === params.table && target.page === params.page ? "page" : null }, content);
  const dot = (/** @type {boolean} */ healthy) => {
    const name = healthy ? "Healthy" : "Needs attention";
    return h(healthy ? "i.dot.good.health" : "i.dot.warn.health", { role: "img", title: name, ariaLabel: name });
  };

  function draw() {
    const lake = status.value;
    const found = lake?.tables.filter((t) => t.table.toLowerCase().includes(filter.value.trim().toLowerCase())) ?? [];
    update(byId("pages"),
      entry({}, h("span.name", "Overview"), lake && dot(lake.healthy)),
      entry({ page: "graph" }, h("span.name", "Graph")),
      entry({ page: "sql" }, h("span.name", "SQL")));
    update(byId("tables"),
      found.map((t) => entry({ table: t.table }, dot(t.healthy), h("span.name", t.table), h("span.note", compact(figuresOf(t)?.rows)))),
      filter.value && !found.length && h("p.note", "No table has that in its name."));
  }
  filter.oninput = draw;
  filter.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    byId("tables").querySelector("a")?.click();
    filter.value = "";
    draw();
  };
  onPulse(signal, draw);
}

addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key !== "/" || typing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  filter.focus();
});

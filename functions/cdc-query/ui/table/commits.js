// A table's commits and table services, newest first. Each commit leads to its rows and its changes.

import { address, go } from "../lib/address.js";
import { h, update } from "../lib/dom.js";
import { count, counted, exactTime, justBefore, millis } from "../lib/format.js";
import { listPanel } from "../lib/panel.js";
import { card, grid, link } from "../lib/parts.js";
import { changesOf } from "../lib/status.js";
import { kinds, serviceOf, timeline } from "./timeline.js";

/** @param {TablePlace} place */
export function commitsTab({ table, signal }) {
  /** @type {Set<string>} */
  const picked = new Set();
  const hint = h("span.note", { role: "status" });
  const compare = h("button.primary", {
    onclick() {
      const [from, to] = [...picked].sort();
      go({ table, tab: "difference", from, to });
    },
  }, "Compare");
  function showPicked() {
    compare.toggleAttribute("disabled", picked.size === 0 || picked.size > 2);
    update(hint, ["Tick two commits to compare them", "With now, or tick a second", "These two"][picked.size] ?? "Tick no more than two");
  }
  showPicked();

  /** @param {TimelineEntry} entry */
  const box = ({ instant }) => h("input", {
    type: "checkbox", checked: picked.has(instant), ariaLabel: `Compare the commit of ${exactTime(millis(instant))}`,
    onchange() {
      if (!picked.delete(instant)) picked.add(instant);
      showPicked();
    },
  });
  /** @type {import("../lib/parts.js").GridColumn<TimelineEntry>[]} */
  const columns = [
    [h("span.unseen", "Compare"), (e) => !serviceOf(e) && box(e), "pick"],
    ["Time", (e) => h("time", { title: `Instant ${e.instant}, version ${e.version}` }, exactTime(millis(e.instant)))],
    ["Show", (e) => !serviceOf(e) && [
      link(address({ table, tab: "rows", as_of: e.instant }), "Rows"),
      link(address({ table, tab: "difference", from: justBefore(e.instant), to: e.instant, every: "true" }), "Changes"),
    ], "links"],
    ["What", what],
    ["Effect", effect],
    ["State", (e) => ({ committed: "not published yet", requested: "planned" })[e.state] ?? (serviceOf(e) ? "done" : "published"), "note"],
  ];
  const list = listPanel(signal, {
    listing: timeline, params: { table, order: "newest" }, size: 50, none: "The table has no commits.", follows: changesOf(table),
    draw: ({ items }) => h(".commits", grid("Commits", columns, items, (e) => `${e.instant} ${e.action} ${e.state}`)),
  });
  return card("Commits", [hint, compare], list.element);
}

/** @param {TimelineEntry} entry */
function what(entry) {
  const service = serviceOf(entry);
  return service ? h("span.service", h(`i.mark.${service}`), service) : (entry.operation ?? entry.action).toLowerCase().replaceAll("_", " ");
}

/** @param {TimelineEntry} entry */
function effect(entry) {
  if (serviceOf(entry)) return h("span.note", counted(entry.files, "file"));
  if (!kinds.some((kind) => entry[kind])) return h("span.note", "no row changed");
  return kinds.map((kind) => entry[kind] > 0 && h(`span.op.${kind}`, `${count(entry[kind])} ${kind}`));
}

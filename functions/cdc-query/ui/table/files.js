// A table's file groups, each with its base file and logs as the store has them.

import { address } from "../lib/address.js";
import { h, update } from "../lib/dom.js";
import { ago, bytes, count, counted, unknown } from "../lib/format.js";
import { listPanel } from "../lib/panel.js";
import { card, grid, link, stat } from "../lib/parts.js";
import { changesOf, figuresOf, onStatus, tableStatus } from "../lib/status.js";

/** @type {import("../lib/api.js").Listing<GroupFiles>} */
const groups = { route: "files", member: "file_groups", parse: JSON.parse };

/** @param {TablePlace} place */
export function filesTab({ table, signal }) {
  const figures = h(".stats");
  onStatus(signal, () => {
    const t = figuresOf(tableStatus(table));
    update(figures, t && [
      stat("Files", count(t.files), `in ${counted(t.file_groups?.length ?? 0, "file group")}`),
      stat("Due for compaction", count(t.compaction_debt), `last compacted ${ago(t.last_compaction)}`),
      stat("Expired", bytes(t.expired_bytes), `last cleaned ${ago(t.last_clean)}`),
      stat("Active instants", count(t.active_instants), counted(t.index_runs, "index run")),
    ]);
  });
  const list = listPanel(signal, {
    listing: groups, params: { table }, size: 50, none: "The table has no data files yet.", follows: changesOf(table),
    draw: ({ items }) => draw(table, items),
  });
  return [figures, card("File groups", h(".legend", h("span", h("i.mark.base"), "base file"), h("span", h("i.mark.logs"), "logs")), list.element)];
}

/** @param {StoredFile[]} files */
const stored = (files) => files.reduce((sum, file) => sum + (file.bytes ?? 0), 0);

/** @param {StoredFile[]} files */
function size(files) {
  if (files.some((file) => file.missing)) return h("span.pill.bad", "missing");
  return files.some((file) => file.bytes === null) ? "being written" : h("span", { title: `${count(stored(files))} bytes` }, bytes(stored(files)));
}

/**
 * @param {string} table
 * @param {GroupFiles[]} items
 */
function draw(table, items) {
  const largest = items.reduce((most, g) => Math.max(most, stored(g.files)), 1);
  const share = (/** @type {string} */ kind, /** @type {number} */ n) => n > 0 && h(`i.${kind}`, { style: { width: `${100 * n / largest}%` } });
  const parted = items.map((g) => ({ ...g, base: g.files.filter((file) => !file.log), logs: g.files.filter((file) => file.log) }));
  return grid("File groups", [
    ["Partition", (g) => (g.partition ? link(address({ table, tab: "rows", partition: g.partition }), g.partition) : unknown), "data"],
    ["Files", (g) => h("details.long", h("summary", `…${g.file_id.slice(-10)}`), g.files.map((file) => h("p", file.path, " · ", size([file])))), "data"],
    ["Stored size", (g) => h(".sizes", share("base", stored(g.base)), share("logs", stored(g.logs)))],
    ["Rows", (g) => count(g.rows), "number"],
    ["Base", (g) => (g.base.length ? size(g.base) : "not published yet"), "number"],
    ["Logs", (g) => (g.logs.length ? [`${count(g.logs.length)} · `, size(g.logs)] : "none"), "number"],
    ["Oldest log", (g) => g.logs.length > 0 && ago(g.logs[0].instant), "number"],
  ], parted);
}

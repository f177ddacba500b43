// A table's file groups, each with its base file and logs.

import { card, empty, grid, h, stat, update } from "./dom.js";
import { ago, bytes, count, counted } from "./format.js";

const shown = 500;

export function fileGroups() {
  const content = h(".stack");
  return { content, show: (status) => update(content, draw(status)) };
}

function draw(t) {
  const size = (group) => group.base_bytes + group.log_bytes;
  const groups = (t.file_groups ?? []).toSorted((a, b) => b.logs - a.logs || b.partition.localeCompare(a.partition));
  const largest = groups.reduce((most, group) => Math.max(most, size(group)), 1);
  const share = (kind, n) => n > 0 && h(`i.${kind}`, { style: { width: `${100 * n / largest}%` } });
  const columns = [
    ["Partition", (g) => g.partition || "–", "data"],
    ["File group", (g) => h("span", { title: g.file_id }, `…${g.file_id.slice(-10)}`), "data"],
    ["Base and logs", (g) => h(".sizes", share("base", g.base_bytes), share("logs", g.log_bytes))],
    ["Rows", (g) => count(g.rows), "number"],
    ["Base", (g) => bytes(g.base_bytes), "number"],
    ["Logs", (g) => (g.logs ? `${count(g.logs)} · ${bytes(g.log_bytes)}` : "–"), "number"],
    ["Oldest log", (g) => (g.logs ? ago(g.oldest_log) : "–"), "number"],
  ];
  return [
    h(".stats",
      stat("Files", count(t.files), `in ${counted(groups.length, "file group")}`),
      stat("Due for compaction", count(t.compaction_debt), `last compacted ${ago(t.last_compaction)}`),
      stat("Expired", bytes(t.expired_bytes), `last cleaned ${ago(t.last_clean)}`),
      stat("Active instants", count(t.active_instants), counted(t.index_runs, "index run"))),
    card("File groups", h(".legend", h("span", h("i.mark.base"), "base file"), h("span", h("i.mark.logs"), "logs")),
      groups.length ? grid(columns, groups.slice(0, shown)) : empty("The table has no data files yet."),
      groups.length > shown && empty(`These are the ${shown} with the most logs.`)),
  ];
}

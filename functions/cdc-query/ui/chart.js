// The chart of commits and table services over time.

import { get } from "./api.js";
import { card, empty, errorLine, h, update } from "./dom.js";
import { compact, count, counted, dateTime, millis } from "./format.js";

const hour = 3600e3;
const bars = 60;
const maxInstants = 100_000;
// Latest ends at the newest instant, so that a quiet table still has a chart. The others end now.
const spans = { Latest: hour, "1 h": hour, "6 h": 6 * hour, "24 h": 24 * hour, "7 d": 168 * hour };
const kinds = ["inserted", "updated", "deleted"];
const services = ["compaction", "clustering", "clean"];

function serviceOf({ action, operation }) {
  if (action === "clean") return "clean";
  if (action === "commit" || action === "compaction") return "compaction";
  return operation === "CLUSTER" ? "clustering" : null;
}

export function activityChart({ table, signal }) {
  const plot = h(".chart", empty("Loading…"));
  const [trouble, report] = errorLine();
  const choice = h("select", { ariaLabel: "Time span" }, Object.keys(spans).map((name) => h("option", name)));
  let status;
  let loaded = null;

  // Each status fetches only the instants that are new.
  async function refresh() {
    const fit = choice.value === "Latest";
    const start = Math.max((fit ? millis(status.instant) : Date.now()) - spans[choice.value], 0);
    const mine = (loaded ??= { instants: [], from: new Date(start).toISOString(), cursor: "" });
    if (mine.busy) return;
    mine.busy = true;
    try {
      const page = await get("timeline", { table, from: mine.from, cursor: mine.cursor, limit: maxInstants }, signal);
      mine.cursor = page.cursor;
      mine.instants = mine.instants.concat(page.instants).filter((entry) => millis(entry.instant) >= start);
      if (mine !== loaded) return;
      update(plot, draw(mine.instants, fit ? null : start), page.more && h("p.note", "Newer instants are still loading."));
      report(null);
    } catch (error) {
      report(error);
    } finally {
      mine.busy = false;
    }
  }
  choice.onchange = () => {
    loaded = null;
    if (status) refresh();
  };
  const legend = h(".legend", [...kinds, ...services].map((name) => h("span", h(`i.mark.${name}`), name)));
  return {
    content: card("Commits and table services", [legend, choice], trouble, plot),
    show(next) {
      status = next;
      refresh();
    },
  };
}

function draw(instants, since) {
  if (!instants.length) return empty("Nothing happened in this time.");
  const start = since ?? millis(instants[0].instant);
  const end = Math.max(since === null ? start + bars : Date.now(), millis(instants.at(-1).instant) + 1);
  const width = (end - start) / bars;
  const buckets = Array.from({ length: bars }, (_, i) =>
    ({ at: start + i * width, commits: 0, total: 0, inserted: 0, updated: 0, deleted: 0, services: new Set() }));
  for (const entry of instants) {
    const bucket = buckets[Math.floor((millis(entry.instant) - start) / width)];
    if (serviceOf(entry)) {
      bucket.services.add(serviceOf(entry));
      continue;
    }
    bucket.commits++;
    for (const kind of kinds) {
      bucket[kind] += entry[kind];
      bucket.total += entry[kind];
    }
  }
  const top = roundUp(Math.max(...buckets.map((b) => b.total)));
  const label = (ms) => (end - start > 24 * hour ? dateTime(ms).slice(5, 16) : dateTime(ms).slice(11));
  const commits = buckets.reduce((sum, b) => sum + b.commits, 0);
  return [
    h(".y-axis", [top, top / 2, 0].map((n) => h("span", compact(n)))),
    h(".bars", { role: "img", ariaLabel: `${counted(commits, "commit")} since ${dateTime(start)} UTC` }, buckets.map((b) => bar(b, top))),
    h(".x-axis", h("span", label(start)), h("span", label((start + end) / 2)), h("span", `${label(end)} UTC`)),
  ];
}

function bar(bucket, top) {
  const title = [`${dateTime(bucket.at)} UTC`, counted(bucket.commits, "commit"),
    ...kinds.map((kind) => `${count(bucket[kind])} ${kind}`), ...bucket.services].join("\n");
  return h(".bar", { title },
    h(".column", kinds.map((kind) => bucket[kind] > 0 && h(`i.${kind}`, { style: { height: `${100 * bucket[kind] / top}%` } }))),
    h(".lane", [...bucket.services].map((name) => h(`i.mark.${name}`))));
}

// roundUp returns a round number whose half is round too.
function roundUp(n) {
  if (n <= 20) return Math.max(2 * Math.ceil(n / 2), 2);
  const magnitude = 10 ** (Math.floor(Math.log10(n)) - 1);
  return [10, 12, 16, 20, 30, 40, 50, 60, 80, 100].map((step) => step * magnitude).find((round) => round >= n);
}

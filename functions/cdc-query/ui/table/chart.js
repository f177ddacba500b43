// The chart of commits and table services over time.

import { go } from "../lib/address.js";
import { getPage } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, counted, dateTime, instantAt, millis } from "../lib/format.js";
import { panel } from "../lib/panel.js";
import { card, empty } from "../lib/parts.js";
import { changesOf } from "../lib/status.js";
import { kinds, serviceOf, services, timeline } from "./timeline.js";

/** @typedef {Counts & {from: number, to: number, commits: number, total: number, services: Set<string>}} Bucket */

const hour = 3600e3;
const bars = 60;
const maxInstants = "100000";
// Latest ends at the newest instant, so that a quiet table still has a chart. The others end now.
const spans = new Map([["Latest", hour], ["1 h", hour], ["6 h", 6 * hour], ["24 h", 24 * hour], ["7 d", 168 * hour]]);

/** @param {TablePlace} place */
export function activityChart({ table, params, signal }) {
  const chosen = spans.has(params.span ?? "") ? String(params.span) : "Latest";
  const [span, fit] = [spans.get(chosen) ?? hour, chosen === "Latest"];
  const startFor = (/** @type {TimelineEntry[]} */ entries) => Math.max((fit ? millis(entries.at(-1)?.instant) : Date.now()) - span, 0);
  const { element } = panel(signal, {
    /**
     * Fetches only the instants that are new.
     * @param {AbortSignal} signal
     * @param {Page<TimelineEntry>} [last]
     */
    async load(signal, last) {
      const newest = !last && fit ? (await getPage(timeline, { table, order: "newest", limit: "1" }, signal)).items : [];
      const where = last ? { cursor: last.cursor } : { from: instantAt(startFor(newest)) };
      const page = await getPage(timeline, { table, ...where, limit: maxInstants }, signal);
      const items = [...(last?.items ?? []), ...page.items];
      const start = startFor(items);
      return { ...page, items: items.filter((entry) => millis(entry.instant) >= start) };
    },
    pause: (page) => (page.more ? 0 : undefined),
    follows: changesOf(table),
    draw: ({ items }) => (items.length ? draw(table, items, fit ? undefined : Date.now() - span) : empty("Nothing happened in this time.")),
  });
  const onchange = (/** @type {Event} */ event) => go({ table, span: /** @type {HTMLSelectElement} */ (event.target).value });
  return card("Commits and table services", [
    h(".legend", [...kinds, ...services].map((name) => h("span", h(`i.mark.${name}`), name))),
    h("select", { id: "span", ariaLabel: "Time span", value: chosen, onchange }, [...spans.keys()].map((name) => h("option", name))),
  ], element);
}

/**
 * @param {string} table
 * @param {TimelineEntry[]} entries
 * @param {number | undefined} since if it is given, the chart ends now
 */
function draw(table, entries, since) {
  const start = Math.min(since ?? Infinity, millis(entries[0].instant));
  const end = Math.max(since === undefined ? start + bars : Date.now(), millis(entries.at(-1)?.instant) + 1);
  const buckets = fill(entries, start, (end - start) / bars);
  const top = roundUp(Math.max(...buckets.map((b) => b.total)));
  const label = (/** @type {number} */ ms) => (end - start > 24 * hour ? dateTime(ms).slice(5, 16) : dateTime(ms).slice(11, 19));
  const commits = buckets.reduce((sum, b) => sum + b.commits, 0);
  return h(".chart",
    h(".y-axis", [top, top / 2, 0].map((n) => h("span", compact(n)))),
    h(".bars", { role: "img", ariaLabel: `${counted(commits, "commit")} since ${dateTime(start)}` }, buckets.map((b) => bar(table, b, top))),
    h(".x-axis", h("span", label(start)), h("span", label((start + end) / 2)), h("span", `${label(end)} UTC`)));
}

/**
 * @param {TimelineEntry[]} entries
 * @param {number} start
 * @param {number} width
 */
function fill(entries, start, width) {
  /** @type {Bucket[]} */
  const buckets = Array.from({ length: bars }, (_, i) => (
    { from: start + i * width, to: start + (i + 1) * width, commits: 0, total: 0, inserted: 0, updated: 0, deleted: 0, services: new Set() }));
  for (const entry of entries) {
    const [bucket, service] = [buckets[Math.floor((millis(entry.instant) - start) / width)], serviceOf(entry)];
    if (service) {
      bucket.services.add(service);
      continue;
    }
    bucket.commits++;
    for (const kind of kinds) {
      bucket[kind] += entry[kind];
      bucket.total += entry[kind];
    }
  }
  return buckets;
}

/**
 * A click leads to the bar's changes. The keyboard reaches the same through the list of commits.
 * @param {string} table
 * @param {Bucket} bucket
 * @param {number} top
 */
function bar(table, bucket, top) {
  const title = [dateTime(bucket.from), counted(bucket.commits, "commit"), ...kinds.map((kind) => `${count(bucket[kind])} ${kind}`), ...bucket.services].join("\n");
  const [from, to] = [bucket.from, bucket.to].map((ms) => instantAt(Math.ceil(ms) - 1));
  return h(".bar", { title, onclick: () => go({ table, tab: "difference", from, to, every: "true" }) },
    h(".column", kinds.map((kind) => bucket[kind] > 0 && h(`i.${kind}`, { style: { height: `${100 * bucket[kind] / top}%` } }))),
    h(".lane", [...bucket.services].map((name) => h(`i.mark.${name}`))));
}

/**
 * Returns a round number whose half is round too.
 * @param {number} n
 */
function roundUp(n) {
  if (n <= 20) return Math.max(2 * Math.ceil(n / 2), 2);
  const magnitude = 10 ** (Math.floor(Math.log10(n)) - 1);
  return [10, 12, 16, 20, 30, 40, 50, 60, 80, 100].map((step) => step * magnitude).find((round) => round >= n) ?? n;
}

// What a table is doing now: its figures, the chart and the live feed.

import { h, update } from "../lib/dom.js";
import { ago, count, duration } from "../lib/format.js";
import { stat } from "../lib/parts.js";
import { figuresOf, onStatus, tableStatus } from "../lib/status.js";
import { activityChart } from "./chart.js";
import { liveFeed } from "./feed.js";
import { formatStats } from "./formats.js";

/** @param {TablePlace} place */
export function activityTab(place) {
  const figures = h(".stats");
  onStatus(place.signal, () => {
    const t = figuresOf(tableStatus(place.table));
    const { inserted = 0, updated = 0, deleted = 0, replays = 0 } = t?.totals ?? {};
    update(figures, t && [
      stat("Rows", count(t.rows), `changed ${ago(t.instant)}`),
      stat("Changes a second", count(t.changes_per_second), [`${count(inserted + updated + deleted)} in all`, replays > 0 && `, ${count(replays)} replays dropped`]),
      stat("Freshness", duration(t.freshness_seconds), "database to commit"),
      formatStats(t),
    ]);
  });
  return [figures, activityChart(place), liveFeed(place)];
}

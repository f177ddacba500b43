// What feeds the tables: the databases that a sync reads, and the readers of Kafka, the spool and streams.

import { address } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration, since, unknown } from "../lib/format.js";
import { card, grid, link } from "../lib/parts.js";
import { status } from "../lib/status.js";

/** @param {Status} lake */
export function feeders({ sources, lags }) {
  return [
    sources.length > 0 && card("Databases", null, grid("Databases", sourceColumns, sources)),
    lags.length > 0 && card("Connectors and streams", null, grid("Connectors and streams", lagColumns, lags)),
  ];
}

/**
 * The estimate is the database's guess, so a copy that has passed it has no known end.
 * @param {Copy} copy
 */
export function progress({ table, rows, estimate }) {
  const known = estimate > rows;
  return [
    h("progress", { ariaLabel: `Copy of ${table}`, ...(known ? { max: estimate, value: rows } : {}) }),
    known ? `${count(rows)} of about ${count(estimate)} rows` : `${count(rows)} rows so far`,
  ];
}

/** @param {Source} source */
export function sourceState({ name, removed, error, lag_seconds: lag }) {
  if (removed) return "slot removed";
  if (error) return "stopped";
  // The lag is the last one that a sync stored, so it means nothing once none runs.
  if (status.value?.warnings?.some((w) => w.code === "sync_silent" && w.subject === name)) return "not being read";
  return lag ? `${duration(lag)} behind` : "caught up";
}

/** @type {import("../lib/parts.js").GridColumn<Source>[]} */
const sourceColumns = [
  ["Name", (s) => s.name],
  ["State", sourceState],
  ["Last read", (s) => since(Date.parse(s.seen)), "number"],
  ["WAL held", (s) => bytes(s.wal_held_bytes), "number"],
  ["Cut", (s) => String(s.cut), "number"],
  ["Copying", (s) => s.copies?.map((c) => h("p.copy", link(address({ table: c.table }), c.table), progress(c))) ?? "nothing", "prose"],
];

/** @type {import("../lib/parts.js").GridColumn<Lag>[]} */
const lagColumns = [
  ["Name", (lag) => lag.name],
  ["Kind", (lag) => lag.kind],
  ["Table", (lag) => lag.table && link(address({ table: lag.table }), lag.table)],
  ["Records behind", (lag) => (lag.error && !lag.records ? unknown : count(lag.records)), "number"],
  ["Time behind", (lag) => (lag.seconds ? duration(lag.seconds) : unknown), "number"],
  ["Stopped by", (lag) => lag.error, "prose"],
];

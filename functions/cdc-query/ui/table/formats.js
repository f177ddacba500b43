// How fresh each published format of a table is.

import { h } from "../lib/dom.js";
import { capital, clock, counted, duration, millis } from "../lib/format.js";
import { stat } from "../lib/parts.js";

/** @param {Publishing} p */
const freshness = (p) => (p.failing ? "Failing" : p.behind ? duration(p.behind_seconds) : "Up to date");

/** @param {Figures} table */
export function formatStats({ publishing, publish_every_seconds: every }) {
  const schedule = every ? `every ${duration(every)}` : "each commit at once";
  const detail = (/** @type {Publishing} */ p) => (p.behind ? `${counted(p.behind, "commit")} · ${schedule}` : schedule);
  return publishing?.map((p) => stat(`${capital(p.format)} lag`, freshness(p), detail(p)));
}

/**
 * Says in a word how far a format is behind. Waiting for its turn is healthy, so only a failing one stands out.
 * @param {Figures} table
 * @param {string} format
 */
export function formatLag({ publishing }, format) {
  const p = publishing?.find((p) => p.format === format);
  if (!p) return h("span.note", "off");
  const title = millis(p.instant) ? `Its readers see the commit of ${clock(millis(p.instant))}` : "Not published yet";
  return h(p.failing ? "span.pill.warn" : "span", { title }, p.failing ? "failing" : p.behind ? duration(p.behind_seconds) : "none");
}

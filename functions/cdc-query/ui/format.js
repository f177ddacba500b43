// Figures, times and values as text. Times are in UTC, as instants are.

import { h } from "./dom.js";

export const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const compact = (n) => n.toLocaleString("en", { notation: "compact" });

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${count(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => seconds >= size) ?? [0.001, "ms"];
  return `${count(Math.max(seconds, 0) / size)} ${unit}`;
}

/** Returns an instant's milliseconds since 1970, or zero for none. */
export function millis(instant) {
  return Date.parse((instant ?? "").replace(/^(....)(..)(..)(..)(..)(..)(...)$/, "$1-$2-$3T$4:$5:$6.$7Z")) || 0;
}

export const dateTime = (ms) => new Date(ms).toISOString().slice(0, 19).replace("T", " ");

export function ago(instant) {
  if (!millis(instant)) return "never";
  const seconds = Math.floor((Date.now() - millis(instant)) / 1000);
  return seconds < 1 ? "just now" : `${duration(seconds)} ago`;
}

export const text = (v) => (typeof v === "string" && v !== "" ? v : JSON.stringify(v));

/** Shows a column's value. It is isolated, so that its direction marks cannot reorder its neighbours. */
export const value = (v) => h(v === null ? "bdi.null" : "bdi", text(v));

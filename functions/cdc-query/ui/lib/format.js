// Figures and times as text. Times are in UTC, as instants are, and say so.

/** What stands for a figure that is not known. It is never a zero. */
export const unknown = "–";

/** @param {number | undefined} n */
export const count = (n) => n?.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 }) ?? unknown;

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number | undefined} n */
export const compact = (n) => n?.toLocaleString("en", { notation: "compact" }) ?? unknown;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${count(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {[number, string][]} */
const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

/** @param {number | null | undefined} seconds */
export function duration(seconds) {
  if (seconds == null) return unknown;
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [0.001, "ms"];
  return `${count(Math.max(seconds, 0) / size)} ${unit}`;
}

/** @param {string} word */
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

/**
 * Returns an instant's milliseconds since 1970, or zero for none.
 * @param {string | undefined} instant
 */
export const millis = (instant = "") => Date.parse(instant.replace(/^(....)(..)(..)(..)(..)(..)(...)$/, "$1-$2-$3T$4:$5:$6.$7Z")) || 0;

/** @param {number} ms */
export const instantAt = (ms) => new Date(ms).toISOString().replaceAll(/\D/g, "");

/**
 * Returns the bound that lies just before a commit.
 * @param {string} instant
 */
export const justBefore = (instant) => instantAt(Math.max(millis(instant) - 1, 0));

/** @param {number} ms */
export const dateTime = (ms) => `${new Date(ms).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** @param {number} ms */
export const exactTime = (ms) => `${new Date(ms).toISOString().slice(0, 23).replace("T", " ")} UTC`;

/**
 * Leaves out the date if it is today's.
 * @param {number} ms
 */
export const clock = (ms) => dateTime(ms).replace(dateTime(Date.now()).slice(0, 11), "");

/** @param {number} ms zero for never */
export function since(ms) {
  const seconds = Math.floor((Date.now() - ms) / 1000);
  if (ms <= 0) return "never";
  return seconds < 1 ? "just now" : `${duration(seconds)} ago`;
}

/** @param {string | undefined} instant */
export const ago = (instant) => since(millis(instant));

// The lake's status is the page's pulse. It tells each view when to load again, and whether the server still answers.

import { read } from "./api.js";
import { Loader } from "./loader.js";

// Each status costs requests to the store, so the pause grows while nothing changes.
const [shortestPause, longestPause] = [5000, 30_000];
// The server takes at most seven seconds over it.
const seconds = 12;

// The intermediate tables of materialized views are shown only if they need attention.
const intermediate = /^_view_.+_[A-Z2-7]{8}_[a-z]\d+$/;

const events = new EventTarget();
let [lastText, changedAt] = ["", 0];

/** @type {Loader<Status>} */
export const status = new Loader(new AbortController().signal, {
  async load(signal) {
    const { value, text } = await read({ route: "status", seconds }, signal);
    if (text !== lastText) [lastText, changedAt] = [text, Date.now()];
    return { ...value, tables: value.tables.filter((/** @type {TableStatus} */ t) => !t.healthy || !intermediate.test(t.table)) };
  },
  pause: () => Math.min(Math.max((Date.now() - changedAt) / 10, shortestPause), longestPause),
  retries: () => true,
}, () => status.busy || events.dispatchEvent(new Event("answer")));

/**
 * Calls a function now, and each time that the status has been read or has failed.
 * @param {AbortSignal} signal
 * @param {() => void} listener
 */
export function onPulse(signal, listener) {
  events.addEventListener("answer", listener, { signal });
  listener();
}

/**
 * As onPulse, once there is a status.
 * @param {AbortSignal} signal
 * @param {(lake: Status) => void} listener
 */
export const onStatus = (signal, listener) => onPulse(signal, () => status.value && listener(status.value));

/** @param {string} name */
export const tableStatus = (name) => status.value?.tables.find((t) => t.table === name);

/**
 * Returns a table's figures, if it could be read.
 * @param {TableStatus | undefined} table
 * @returns {Figures | undefined}
 */
export const figuresOf = (table) => (table?.version === undefined ? undefined : table);

/**
 * Returns a function whose value changes whenever the table or its health does.
 * @param {string} name
 */
export const changesOf = (name) => () => `${tableStatus(name)?.version} ${tableStatus(name)?.healthy}`;

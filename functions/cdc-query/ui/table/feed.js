// The newest changes, as they are committed.

import { address } from "../lib/address.js";
import { getPage } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { clock, count } from "../lib/format.js";
import { panel } from "../lib/panel.js";
import { card, empty, link } from "../lib/parts.js";
import { onPulse, status } from "../lib/status.js";
import { changeList, changes } from "./change.js";

const step = 50;
const pause = 250;

/** @param {TablePlace} place */
export function liveFeed({ table, signal }) {
  let [shown, pausedAt] = [step, 0];
  const toggle = h("button.live", { title: "Pause or resume", onclick: pauseOrResume });
  const feed = panel(signal, {
    /**
     * A long poll, unlike EventSource, can carry a token. One change more than is shown tells that there are earlier ones.
     * @param {AbortSignal} signal
     * @param {Page<Change>} [last]
     * @returns {Promise<Page<Change>>}
     */
    async load(signal, last) {
      const page = last && await getPage(changes, { table, cursor: last.cursor, wait: "20s", limit: String(shown) }, signal);
      if (page && !page.more) return { ...page, items: [...last.items, ...page.items].slice(-shown - 1) };
      // A page that falls behind jumps to the newest changes.
      return getPage(changes, { table, last: String(shown + 1) }, signal);
    },
    pause: () => (pausedAt ? undefined : pause),
    // A table that is missing may come, and one that was made again is read afresh.
    retries: (failure) => failure.passing || [404, 409, 410].includes(failure.status),
    draw: ({ items }) => (items.length ? [changeList(table, items.slice(-shown).reverse()), items.length > shown && earlier()]
      : empty("No changes yet. They will appear here as they are committed.")),
    onChange: () => queueMicrotask(label),
  });

  function earlier() {
    const onclick = () => {
      shown += 2 * step;
      feed.loader.restart();
    };
    return h("p.caption", h("span", `These are the newest ${count(shown)} changes. `, link(address({ table, tab: "commits" }), "The commits"), " lead to all."),
      h("button", { onclick }, "Show earlier"));
  }
  function pauseOrResume() {
    pausedAt = pausedAt ? 0 : Date.now();
    if (pausedAt) feed.loader.stop();
    else feed.loader.restart();
  }
  function label() {
    const live = !pausedAt && !feed.loader.failure && !status.failure;
    toggle.ariaPressed = String(!pausedAt);
    update(toggle, h(live ? "i.dot.good" : "i.dot.clean"), pausedAt ? `Paused at ${clock(pausedAt)}` : live ? "Live" : "Not live");
  }
  onPulse(signal, label);
  return card("Changes", toggle, feed.element);
}

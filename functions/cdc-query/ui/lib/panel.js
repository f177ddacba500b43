// A panel shows what a loader has: that it is loading, its value, or its failure and the age of what is still shown.

import { getPage } from "./api.js";
import { h, update } from "./dom.js";
import { clock } from "./format.js";
import { Loader } from "./loader.js";
import { empty } from "./parts.js";
import { onPulse, status } from "./status.js";

/**
 * @template T
 * @typedef {object} View
 * @property {(value: T) => Child} draw
 * @property {() => string} [follows] is asked after each status. When its answer changes, the panel loads again
 * @property {(failure: import("./api.js").Failure) => Child} [explain] may show a failure in its own way
 * @property {() => void} [onChange]
 * @property {boolean} [once] means that the request must never be sent twice
 */

/**
 * @template T
 * @param {AbortSignal} signal
 * @param {import("./loader.js").Job<T> & View<T>} view
 */
export function panel(signal, view) {
  const [trouble, content] = [h(".trouble", { role: "alert" }), h(".content")];
  const element = h(".panel", trouble, content);
  /** @type {T | undefined} */
  let drawn;
  const loader = new Loader(signal, view.once ? { ...view, retries: () => false } : view, () => {
    const { value, failure } = loader;
    element.classList.toggle("stale", failure !== undefined);
    update(trouble, failure && (view.explain?.(failure) || failureNotice(loader, !view.once)));
    if (value === undefined) update(content, !failure && h("p.empty.loading", "Loading…"));
    else if (value !== drawn) update(content, view.draw(value));
    drawn = value;
    view.onChange?.();
  });

  let [seen, wasDown] = [view.follows?.(), false];
  onPulse(signal, () => {
    const [now, back] = [view.follows?.(), wasDown && !status.failure];
    // A request from before an outage may never be answered.
    if (back && !view.once && (loader.busy || loader.failure)) loader.restart();
    else if (now !== seen) loader.refresh();
    [seen, wasDown] = [now, status.failure !== undefined];
  });
  loader.restart();
  return { element, loader, redraw: () => loader.value !== undefined && update(content, view.draw(loader.value)) };
}

/**
 * @template T
 * @param {Loader<T>} loader
 */
export function failureNotice(loader, mayRepeat = true) {
  const age = loader.value !== undefined && ` What you see is from ${clock(loader.loadedAt)}.`;
  return h(loader.retrying && loader.failure?.status === 0 ? ".notice.bad.unanswered" : ".notice.bad", h("p", loader.failure?.message, age, loader.retrying && " The page keeps trying."),
    mayRepeat && h("button", { onclick: () => loader.restart() }, "Try now"));
}

/**
 * @template T
 * @typedef {object} ListView
 * @property {import("./api.js").Listing<T>} listing
 * @property {Params} params
 * @property {number} size the items in a page
 * @property {(signal: AbortSignal) => Promise<void>} [prepare] loads what draw needs beside the items
 * @property {string} none what to say if there are no items
 * @property {(page: Page<T>) => Child} draw gets the items of all pages so far
 * @property {() => string} [follows]
 * @property {View<T>["explain"]} [explain]
 */

/**
 * A panel of a route that answers in pages. Once a second page is shown it holds still, and says when the table has moved on.
 * @template T
 * @param {AbortSignal} signal
 * @param {ListView<T>} view
 */
export function listPanel(signal, { listing, params, size, prepare, none, draw, follows = () => "", explain }) {
  let held = false;
  // When the first page was asked for, and what the table was then.
  let first = { at: 0, stamp: "" };
  let followed = "";
  const [note, more] = [h("div", { role: "status" }), h("button.more", { hidden: true, onclick: showMore }, "Show more")];
  const { element, loader } = panel(signal, {
    /** @returns {Promise<Page<T>>} */
    async load(signal) {
      const last = held && loader.value;
      const asked = last ? first : { at: Date.now(), stamp: follows() };
      await prepare?.(signal);
      const page = await getPage(listing, { ...(last ? { table: params.table, cursor: last.cursor } : params), limit: String(size) }, signal);
      [first, more.hidden] = [asked, !page.more];
      return last ? { ...page, from: last.from, items: [...last.items, ...page.items] } : page;
    },
    draw: (page) => (page.items.length ? draw(page) : empty(none)),
    follows: () => (followed = held ? followed : follows()),
    explain,
  });
  function showMore() {
    held = true;
    loader.restart();
  }
  function release() {
    held = false;
    update(note);
    loader.restart();
  }
  onPulse(signal, () => update(note, held && first.stamp !== follows() &&
    h(".notice.advice", h("p", `The table has changed since this was read at ${clock(first.at)}.`), h("button", { onclick: release }, "Refresh"))));
  element.prepend(note);
  element.append(more);
  return { element, loader };
}

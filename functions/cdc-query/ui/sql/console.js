// The SQL console. A statement is first sent as read-only, so that neither a shared address nor a retry can write.

import { remember } from "../lib/address.js";
import { itemsOf, read } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { downloads } from "../lib/download.js";
import { clock, counted, duration } from "../lib/format.js";
import { members } from "../lib/json.js";
import { panel } from "../lib/panel.js";
import { card, cell, empty, grid, title } from "../lib/parts.js";
import { editor } from "./editor.js";
import { names } from "./names.js";

/** @typedef {{columns: {name: string, type: string}[], rows: string[][], more: boolean, seconds: number, at: number}} Answer */

const shown = 1000;
// A statement may be given a longer time budget than the default. The status tells of a server that hangs.
const seconds = 600;

/** @param {Place} place */
export function consolePage({ params, signal }) {
  const input = editor(params.q ?? "", () => run(input.text()));
  const result = h("div", card("Result", null, empty("Write a statement, and run it. One that writes asks first.")));
  const stop = h("button", { hidden: true }, "Stop");
  let leave = new AbortController();

  /** @param {string} statement */
  function run(statement, writes = false) {
    if (!statement.trim()) return;
    remember({ page: "sql", q: statement });
    leave.abort();
    leave = new AbortController();
    const running = AbortSignal.any([signal, leave.signal]);
    const files = downloads(running, "answer", () => ({ route: "cdc-sql", statement, params: { read_only: "true" } }));
    const answer = panel(running, {
      once: writes,
      load: (signal) => ask(statement, writes, signal),
      draw: drawAnswer,
      explain(failure) {
        if (failure.detail.code === "read_only") return confirmation(() => run(statement, true));
        if (writes && failure.passing) return h(".notice.bad", h("p", failure.message, " The statement may have been committed: look before you run it again."));
        return input.point(statement, failure);
      },
      onChange: () => queueMicrotask(() => {
        stop.hidden = !answer.loader.busy && !answer.loader.retrying;
        files.buttons.hidden = writes || !answer.loader.value;
      }),
    });
    stop.onclick = () => {
      leave.abort();
      stop.hidden = true;
      result.replaceChildren(card("Result", null, empty("Stopped.", writes && " The statement may have been committed.")));
      input.focus();
    };
    result.replaceChildren(card("Result", files.buttons, files.outcome, answer.element));
  }

  /** @param {() => void} go */
  function confirmation(go) {
    const onclick = () => {
      input.focus();
      go();
    };
    return h(".notice.warn", h("p", "This changes the lake, so it has not been run."), h("button", { onclick }, "Run and write"));
  }

  run(params.q ?? "");
  const tools = h(".toolbar", h("button.primary", { ariaKeyShortcuts: "Control+Enter", onclick: () => run(input.text()) }, "Run"), stop,
    h("span.note.keys", "Ctrl+Enter or ⌘+Enter"));
  return h(".stack", title("SQL"), h(".console", h(".stack", h("section.card", input.element, tools), result), names(signal, input.insert)));
}

/**
 * @param {string} statement
 * @param {boolean} writes
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
async function ask(statement, writes, signal) {
  const at = Date.now();
  const { value, text } = await read({ route: "cdc-sql", statement, seconds, writes, params: { read_only: String(!writes), limit: String(shown) } }, signal);
  const rows = itemsOf(text, "rows").map((row) => [...members(row).values()]);
  return { columns: value.columns, rows, more: value.more === true, seconds: (Date.now() - at) / 1000, at };
}

/** @param {Answer} answer */
function drawAnswer({ columns, rows, more, seconds, at }) {
  const numeric = /^(U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\))$/;
  return [
    h("p.caption", more && "The first ", counted(rows.length, "row"), ` in ${duration(seconds)}, at ${clock(at)}.`, more && " A download has all."),
    grid("Result", columns.map(({ name, type }, i) =>
      [[name, h("span.type", type.toLowerCase())], (/** @type {string[]} */ row) => cell(row[i]), numeric.test(type) ? "data.number" : "data"]), rows),
  ];
}

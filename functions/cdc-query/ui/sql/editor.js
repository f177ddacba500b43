// The field for SQL. It marks the place of an error.

import { h, update } from "../lib/dom.js";

/** What was typed last, so that a look at a table does not lose it. */
let draft = "";

/**
 * @param {string} text
 * @param {() => void} run
 */
export function editor(text, run) {
  // The mark lies behind the field, in a copy of its text. That copy also gives the field its height.
  const backdrop = h("pre", { ariaHidden: "true" });
  const area = /** @type {HTMLTextAreaElement} */ (h("textarea", {
    id: "statement", ariaLabel: "SQL statement", value: text || draft, placeholder: "SELECT * FROM …",
    spellcheck: false, autocapitalize: "off", autocomplete: "off", oninput: typed,
    onkeydown(/** @type {KeyboardEvent} */ event) {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      run();
    },
  }));
  function typed() {
    draft = area.value;
    area.ariaInvalid = null;
    update(backdrop, `${area.value}\n`);
  }
  typed();

  return {
    element: h(".editor", backdrop, area),
    focus: () => area.focus(),
    text() {
      typed();
      return area.value;
    },

    /**
     * @param {string} name it replaces the selection
     * @param {boolean} isTable in an empty field, a table's name makes a whole statement
     */
    insert(name, isTable) {
      area.focus();
      area.setRangeText(isTable && !area.value ? `SELECT * FROM ${name} LIMIT 100` : name, area.selectionStart, area.selectionEnd, "end");
      typed();
    },

    /**
     * Marks a failure's place and puts the caret there, unless the text has changed. It then returns the message.
     * @param {string} statement
     * @param {import("../lib/api.js").Failure} failure
     */
    point(statement, { message, detail: { line, column } }) {
      if (!line || !column || area.value !== statement) return null;
      const start = offsetOf(statement, line, column);
      const end = start + (statement.slice(start).match(/^("[^"]*"|'[^']*'|[\p{L}\p{N}_]+|.)/u)?.[0].length ?? 0);
      update(backdrop, statement.slice(0, start), h("mark", statement.slice(start, end)), `${statement.slice(end)}\n`);
      area.ariaInvalid = "true";
      area.setSelectionRange(start, start);
      // The mark does the work of the excerpt and the caret with which the message ends.
      return h(".notice.bad", h("p", message.replace(/\n.*\n *\^$/, "")));
    },
  };
}

/**
 * The server counts characters from 1, and a string counts UTF-16 units.
 * @param {string} text
 * @param {number} line
 * @param {number} column
 */
function offsetOf(text, line, column) {
  const lines = text.split("\n");
  return [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")].join("\n").length;
}

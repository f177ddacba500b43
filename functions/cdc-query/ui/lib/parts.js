// The parts that views are built from.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { unquote } from "./json.js";

/** Values beyond this many characters are folded. */
const shortValue = 48;

/**
 * @param {string} title
 * @param {Child} tools
 * @param {Child[]} content
 */
export const card = (title, tools, ...content) => h("section.card", h("header", h("h2", title), tools), content);

/**
 * The heading takes the focus when the user comes to its view.
 * @param {string} name
 * @param {Child[]} beside
 */
export const title = (name, ...beside) => h(".title", h("h1", { id: "heading", tabIndex: -1 }, name), beside);

/** @param {Child[]} text */
export const empty = (...text) => h("p.empty", text);

/**
 * @param {string} href
 * @param {Child[]} text
 */
export const link = (href, ...text) => h("a", { href }, text);

/**
 * @param {string} label
 * @param {Child} figure
 * @param {Child} note
 */
export const stat = (label, figure, note) => h(".stat", h("span.label", label), h("strong", figure), h("span.note", note));

/**
 * Warnings come first, and advice after them in a quieter dress. Each is one line until it is opened.
 * @param {Warning[]} list
 */
export const warnings = (list) => list.toSorted((a, b) => Number(a.advice ?? 0) - Number(b.advice ?? 0)).map((w) =>
  h(w.advice ? "details.notice.advice" : "details.notice.warn", h("summary", h("strong", w.advice ? "Advice" : capital(w.code.replaceAll(/[_-]/g, " "))), " ", w.message)));

/** @param {boolean} healthy */
export const health = (healthy) => h(healthy ? "span.pill.good.health" : "span.pill.warn.health", healthy ? "Healthy" : "Needs attention");

/**
 * A column is its heading, the cell of an item, and perhaps a class.
 * @template T
 * @typedef {[Child, (item: T) => Child, string?]} GridColumn
 */

/**
 * Makes a table, which the keyboard can scroll.
 * @template T
 * @param {string} name
 * @param {GridColumn<T>[]} columns
 * @param {T[]} items
 * @param {(item: T) => string} [stamp] as in h
 */
export function grid(name, columns, items, stamp) {
  return h(".scroll", { tabIndex: 0, role: "group", ariaLabel: name }, h("table",
    h("thead", h("tr", columns.map(([heading, , kind = ""]) => h(`th.${kind}`, { scope: "col" }, heading)))),
    h("tbody", items.map((item) => h("tr", { stamp: stamp?.(item) }, columns.map(([, cell, kind = ""]) => h(`td.${kind}`, cell(item))))))));
}

/**
 * Returns a value as it reads best. An empty string keeps its quotes.
 * @param {string} json
 */
export const plain = (json) => unquote(json) || json;

/**
 * Shows a value. It is isolated, so that its direction marks cannot reorder its neighbours.
 * @param {string} json
 */
export const value = (json = "null") => h(json === "null" ? "bdi.null" : "bdi", plain(json));

/**
 * Shows a value in a table. A long one opens.
 * @param {string} json
 */
export function cell(json = "null") {
  if (json.length <= shortValue) return value(json);
  return h("details.long", h("summary", h("bdi", `${plain(json).slice(0, shortValue - 8)}…`)), value(json));
}

/**
 * A field's id lets it keep the focus when its form leads to another address.
 * @param {string} label
 * @param {string} id
 * @param {import("./dom.js").Properties} properties
 */
export function field(label, id, properties) {
  return h("label", label, h("input", { id, name: id, autocomplete: "off", autocapitalize: "off", spellcheck: false, ...properties }));
}

/**
 * @param {(text: (id: string) => string) => void} submit gets what is in each field
 * @param {Child[]} content
 */
export function form(submit, ...content) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const data = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
    submit((id) => String(data.get(id) ?? ""));
  };
  return h("form.lookup", { onsubmit }, content);
}

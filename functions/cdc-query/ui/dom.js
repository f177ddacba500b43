// The page's building blocks. Strings only ever become text nodes.

import { get } from "./api.js";

/** Makes an element from "tag.class.class", optional properties, and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    const { style = {}, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Replaces an element's children, unless they would be the same, which keeps focus and selection. */
export function update(element, ...children) {
  const next = h("div", ...children);
  const same = next.childNodes.length === element.childNodes.length &&
    [...next.childNodes].every((child, i) => child.isEqualNode(element.childNodes[i]));
  if (!same) element.replaceChildren(...next.childNodes);
}

export const address = (params) => `#${new URLSearchParams(params)}`;

export const card = (title, tools, ...content) => h("section.card", h("header", h("h2", title), tools), content);

export const empty = (text) => h("p.empty", text);

export const stat = (label, figure, note) => h(".stat", h("span.label", label), h("strong", figure), h("span.note", note));

export const warnings = (list) =>
  (list ?? []).map((w) => h("p.notice", h("strong", w.code.replaceAll(/[_-]/g, " ")), " ", w.message));

export const health = (healthy) => h(healthy ? "span.pill.good" : "span.pill.warn", healthy ? "Healthy" : "Needs attention");

/** Makes a table. A column is [heading, cell of an item, optional class]. */
export function grid(columns, items) {
  return h(".scroll", h("table",
    h("thead", h("tr", columns.map(([heading, , kind = ""]) => h(`th.${kind}`, heading)))),
    h("tbody", items.map((item) => h("tr", columns.map(([, cell, kind = ""]) => h(`td.${kind}`, cell(item))))))));
}

/** Returns a line for errors, and the function that sets or clears it. */
export function errorLine() {
  const line = h("p.notice.bad", { hidden: true, role: "alert" });
  return [line, (error) => Object.assign(line, { hidden: !error, textContent: error?.message ?? "" })];
}

/** Shows a paged route, with a button for the next page. draw gets all the items so far. */
export function paged(route, params, member, signal, draw) {
  const items = [];
  const content = h("div", empty("Loading…"));
  const [trouble, report] = errorLine();
  const more = h("button.more", { hidden: true, onclick: load }, "Show more");
  let cursor = "";
  async function load() {
    more.disabled = true;
    try {
      const page = await get(route, { ...params, cursor, limit: 100 }, signal);
      items.push(...page[member]);
      cursor = page.cursor;
      more.hidden = !page.more;
      content.replaceChildren(draw(items));
      report(null);
    } catch (error) {
      if (!items.length) content.replaceChildren();
      report(error);
    }
    more.disabled = false;
  }
  load();
  return [content, trouble, more];
}

// One change, as a line that opens into the whole row before and after.

import { address } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { clock, exactTime } from "../lib/format.js";
import { members, unquote } from "../lib/json.js";
import { grid, link, plain, value } from "../lib/parts.js";

const opNames = { i: "insert", u: "update", d: "delete" };
/** A line shows this many characters of a value. */
const glimpse = 32;

/** @type {import("../lib/api.js").Listing<Change>} */
export const changes = {
  route: "",
  member: "changes",
  parse(json) {
    const parts = members(json);
    const row = (/** @type {string} */ name) => (parts.get(name) === "null" ? null : members(parts.get(name) ?? "{}"));
    return { ...JSON.parse(json), key: row("key") ?? new Map(), before: row("before"), after: row("after"), source: parts.get("source") };
  },
};

/**
 * Links to a row's history. The key's values travel as strings, which keeps every digit.
 * @param {string} table
 * @param {Iterable<[string, string]>} key each column with its JSON text
 */
export function historyAddress(table, key) {
  return address({ table, tab: "history", key: JSON.stringify(Object.fromEntries([...key].map(([name, json]) => [name, unquote(json)]))) });
}

/**
 * @param {string} table
 * @param {Change[]} list
 */
export const changeList = (table, list) => h(".changes", list.map((change) => entry(table, change)));

/**
 * @param {string} table
 * @param {Change} change
 */
function entry(table, change) {
  const { op, key, before, after, ts_ms: at, instant, seq } = change;
  const row = after ?? before ?? key;
  const listed = [...row.keys()].filter((name) => (op === "u" ? differs(change, name) : !key.has(name)));
  const field = (/** @type {string} */ name) => h("span.field", h("span.note", name),
    op === "u" ? oldAndNew(before?.get(name), after?.get(name)) : excerpt(row.get(name), 0));
  // A net change keeps its place when later ones alter what it was before, so the stamp holds the images too.
  const stamp = JSON.stringify([instant, seq, [...row], [...(before ?? [])]]);
  const element = h("details.change", { stamp }, h("summary",
    h("time", { title: exactTime(at) }, clock(at)),
    h(`span.op.${opNames[op]}`, opNames[op]),
    key.size > 0 && h("a.key", { href: historyAddress(table, key), title: "This row's history" }, [...key.values()].map(plain).join(", ")),
    h("span.fields", listed.length || op !== "u" ? listed.map(field) : h("span.note", "no column changed"))));
  element.addEventListener("toggle", () => element.append(images(table, change)), { once: true });
  return element;
}

/**
 * @param {Change} change
 * @param {string} name
 */
const differs = ({ op, before, after }, name) => op === "u" && before?.get(name) !== after?.get(name);

/**
 * Shows two long values from shortly before the place where they part, so that neither hides the other.
 * @param {string} before
 * @param {string} after
 */
function oldAndNew(before = "null", after = "null") {
  const [was, is] = [plain(before), plain(after)];
  let same = 0;
  while (same < was.length && was[same] === is[same]) same++;
  const start = Math.max(was.length, is.length) > glimpse && same > glimpse / 2 ? same - glimpse / 4 : 0;
  return [h("del", excerpt(before, start)), h("span.note", "→"), h("ins", excerpt(after, start))];
}

/**
 * @param {string} json
 * @param {number} start
 */
function excerpt(json = "null", start) {
  const text = plain(json);
  if (!start && text.length <= glimpse) return value(json);
  return h("bdi", start > 0 && "…", text.slice(start, start + glimpse).toWellFormed(), text.length > start + glimpse && "…");
}

/**
 * @param {string} table
 * @param {Change} change
 */
function images(table, change) {
  const { before, after, instant, version, seq, source } = change;
  /** @type {import("../lib/parts.js").GridColumn<string>[]} */
  const columns = [["Column", (name) => name]];
  if (before) columns.push(["Before", (name) => h(differs(change, name) ? "del" : "span", value(before.get(name))), "data"]);
  if (after) columns.push(["After", (name) => h(differs(change, name) ? "ins" : "span", value(after.get(name))), "data"]);
  return h(".images", grid("The row", columns, [...(after ?? before ?? change.key).keys()]),
    h("p.note", link(address({ table, tab: "rows", as_of: instant }), "Rows as of this commit"),
      ` · instant ${instant} · version ${version} · change ${seq}`, source !== "null" && [" · source ", value(source)]));
}

// The live feed and one row's history.

import { get, repeat } from "./api.js";
import { address, card, empty, errorLine, grid, h, paged } from "./dom.js";
import { dateTime, text, value } from "./format.js";

const shown = 50;
const opNames = { i: "insert", u: "update", d: "delete" };

export function liveFeed({ table, signal }) {
  const list = h(".changes", empty("Loading…"));
  const [trouble, report] = errorLine();
  const toggle = h("button.live", { ariaPressed: "true", title: "Pause or resume" }, "Live");
  const isLive = () => toggle.ariaPressed === "true";
  toggle.onclick = () => Object.assign(toggle, isLive() ? { ariaPressed: "false", textContent: "Paused" } : { ariaPressed: "true", textContent: "Live" });

  // A long poll, unlike EventSource, can carry a token. A page that falls behind jumps to the newest changes.
  let cursor = null;
  async function step() {
    if (!isLive()) return;
    const from = cursor;
    cursor = null;
    const page = await get("", from ? { table, cursor: from, wait: "20s", limit: shown } : { table, last: shown }, signal);
    if (!isLive() || page.more) {
      cursor = page.more ? null : from;
      return;
    }
    cursor = page.cursor;
    if (!from || list.querySelector(".empty")) list.replaceChildren();
    list.prepend(...page.changes.map((change) => entry(table, change, from ? "arrived" : "")).reverse());
    while (list.children.length > shown) list.lastChild.remove();
    if (!list.children.length) list.append(empty("No changes yet. They will appear here as they are committed."));
  }
  repeat(signal, 250, step, report);
  return card("Changes", toggle, trouble, list);
}

export function rowHistory({ table, key, schema, signal }) {
  const known = parse(key);
  const inputs = schema.key.map((name) => h("input", { name: "key", value: Object.hasOwn(known, name) ? known[name] : "" }));
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = historyAddress(table, Object.fromEntries(schema.key.map((name, i) => [name, inputs[i].value])));
  };
  const form = h("form.lookup", { onsubmit }, schema.key.map((name, i) => h("label", name, inputs[i])), h("button.primary", "Show"));
  if (key === undefined) return card("Row history", form, empty("Enter a key, or follow one from the changes or the rows."));
  return card("Row history", form, paged("", { table, key }, "changes", signal, (changes) =>
    changes.length ? h(".changes", changes.map((change) => entry(table, change))) : empty("The feed holds no change of this key.")));
}

function parse(key) {
  try {
    return Object(JSON.parse(key));
  } catch {
    return {};
  }
}

/** Links to a row's history. The key's values travel as strings, which keeps every digit. */
export function historyAddress(table, key) {
  const members = Object.entries(key).map(([name, v]) => [name, typeof v === "string" ? v : text(v)]);
  return address({ table, tab: "history", key: JSON.stringify(Object.fromEntries(members)) });
}

// entry is a line that opens into the whole row, before and after.
function entry(table, change, mark = "") {
  const { op, key, before, after, ts_ms: at } = change;
  const row = after ?? before;
  const changed = (name) => op === "u" && JSON.stringify(before[name]) !== JSON.stringify(after[name]);
  const listed = Object.keys(row).filter((name) => (op === "u" ? changed(name) : !Object.hasOwn(key, name)));
  const field = (name) => h("span.field", h("span.note", name),
    changed(name) ? [h("del", value(before[name])), h("span.note", "→"), h("ins", value(after[name]))] : value(row[name]));
  const today = dateTime(at).startsWith(dateTime(Date.now()).slice(0, 10));
  const element = h(`details.change.${mark}`, h("summary",
    h("time", { title: `${dateTime(at)} UTC` }, today ? new Date(at).toISOString().slice(11, 23) : dateTime(at).slice(0, 16)),
    h(`span.op.${opNames[op]}`, opNames[op]),
    h("a.key", { href: historyAddress(table, key), title: "This row's history" }, Object.values(key).map(text).join(", ")),
    h("span.fields", listed.length || op !== "u" ? listed.map(field) : h("span.note", "no column changed"))));
  element.addEventListener("toggle", () => element.append(images(change, changed)), { once: true });
  return element;
}

function images({ before, after, instant, version, seq, source }, changed) {
  const side = (heading, row, tag) => row && [heading, (name) => h(changed(name) ? tag : "span", value(row[name])), "data"];
  const columns = [["Column", (name) => name], side("Before", before, "del"), side("After", after, "ins")].filter(Boolean);
  return h(".images", grid(columns, Object.keys(after ?? before)),
    h("p.note", `Instant ${instant} · version ${version} · change ${seq}`, source && [" · source ", value(source)]));
}

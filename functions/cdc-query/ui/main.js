// Routes by the address's fragment, and keeps the status that every page shows up to date.

import { get, repeat } from "./api.js";
import { address, h, update } from "./dom.js";
import { compact } from "./format.js";
import { lakePage } from "./lake.js";
import { tablePage } from "./table.js";

// Each status costs requests to the store, so the pause grows while nothing changes.
const [shortestPause, longestPause] = [5000, 30_000];
const trouble = document.getElementById("trouble");
let leave = new AbortController();

function route() {
  leave.abort();
  leave = new AbortController();
  const { signal } = leave;
  const params = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const page = params.table ? tablePage(params, signal) : lakePage();
  document.title = params.table ? `${params.table} · cdclake` : "cdclake";
  document.getElementById("page").replaceChildren(page.element);

  const show = (status) => {
    update(document.getElementById("tables"), menu(status, params.table));
    page.show(status);
  };
  if (known) show(known);
  let changed = Date.now();
  async function refresh() {
    const status = await get("status", {}, signal);
    if (JSON.stringify(status) !== JSON.stringify(known)) changed = Date.now();
    known = status;
    show(status);
    return Math.min(Math.max((Date.now() - changed) / 10, shortestPause), longestPause);
  }
  repeat(signal, shortestPause, refresh, (error) => {
    trouble.hidden = !error;
    trouble.textContent = error ? `The status cannot be read, so the figures may be old. ${error.message}` : "";
  });
}

// The last status draws the next page at once.
let known = null;

function menu(status, current = "") {
  const entry = (table, healthy, name, figure) =>
    h("a", { href: table ? address({ table }) : "#", ariaCurrent: table === current ? "page" : null },
      h(healthy ? "i.dot.good" : "i.dot.warn", { title: healthy ? "Healthy" : "Needs attention" }),
      h("span.name", name), h("span.note", figure));
  return [
    entry("", status.healthy, "Overview", ""),
    h("span.label", "Tables"),
    status.tables.map((t) => entry(t.table, t.healthy, t.table, compact(t.rows))),
  ];
}

addEventListener("hashchange", route);
route();

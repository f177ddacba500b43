// Routes by the address's fragment, and keeps the status that every page shows up to date.

import { get, repeat } from "./api.js";
import { address, h, update } from "./dom.js";
import { compact } from "./format.js";
import { lakePage } from "./lake.js";
import { tablePage } from "./table.js";

const statusPause = 5000;
const trouble = document.getElementById("trouble");
let leave = new AbortController();

function route() {
  leave.abort();
  leave = new AbortController();
  const { signal } = leave;
  const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const page = place.table ? tablePage(place, signal) : lakePage();
  document.title = place.table ? `${place.table} · cdclake` : "cdclake";
  document.getElementById("page").replaceChildren(page.element);

  const show = (status) => {
    update(document.getElementById("tables"), menu(status, place.table));
    page.show(status);
  };
  if (known) show(known);
  repeat(signal, statusPause, async () => show(known = await get("status", {}, signal)), (error) => {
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

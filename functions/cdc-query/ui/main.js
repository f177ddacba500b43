// Shows the view that the address names, inside the frame that all views share.

import { graphPage } from "./lake/graph.js";
import { menu } from "./lake/menu.js";
import { overviewPage } from "./lake/overview.js";
import { current } from "./lib/address.js";
import { byId, h, update } from "./lib/dom.js";
import { clock } from "./lib/format.js";
import { failureNotice } from "./lib/panel.js";
import { onPulse, status } from "./lib/status.js";
import { consolePage } from "./sql/console.js";
import { tablePage } from "./table/page.js";

const pages = new Map([["graph", graphPage], ["sql", consolePage]]);
let leave = new AbortController();

function route() {
  leave.abort();
  leave = new AbortController();
  const params = current();
  const place = { params, signal: leave.signal };
  byId("page").replaceChildren(params.table ? tablePage({ ...place, table: params.table }) : (pages.get(params.page ?? "") ?? overviewPage)(place));
  document.title = `${byId("heading").textContent} · cdclake`;
  menu(place);
  onPulse(leave.signal, showPulse);
  status.refresh();
}

function showPulse() {
  const { failure, loadedAt } = status;
  document.body.classList.toggle("offline", failure !== undefined);
  update(byId("trouble"), failure && failureNotice(status));
  update(byId("pulse"), (failure || loadedAt > 0) && [h(failure ? "i.dot.bad" : "i.dot.good"), failure ? "Not up to date" : `Read at ${clock(loadedAt)}`]);
}

addEventListener("hashchange", () => {
  // The keyboard stays on the tab or the field that led here, and otherwise starts at the new heading.
  const focused = document.activeElement?.closest("#page [id]") === document.activeElement ? document.activeElement?.id : "";
  route();
  const kept = document.getElementById(focused ?? "");
  if (!kept) scrollTo(0, 0);
  (kept ?? byId("heading")).focus({ preventScroll: true });
});
addEventListener("online", () => status.restart());
byId("skip").onclick = () => byId("heading").focus();
route();

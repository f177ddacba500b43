// The records that were set aside, newest first.

import { h } from "../lib/dom.js";
import { dateTime, millis } from "../lib/format.js";
import { listPanel } from "../lib/panel.js";
import { card } from "../lib/parts.js";
import { changesOf } from "../lib/status.js";

/** @type {import("../lib/api.js").Listing<DeadLetter>} */
const letters = { route: "dead-letters", member: "dead_letters", parse: JSON.parse };

/** @param {TablePlace} place */
export function deadLettersTab({ table, signal }) {
  return card("Dead letters", h("span.note", "Newest first"), listPanel(signal, {
    listing: letters, params: { table, order: "newest" }, size: 50, none: "No record has been set aside.", follows: changesOf(table),
    draw: ({ items }) => h("div", items.map(letter)),
  }).element);
}

/** @param {DeadLetter} letter */
function letter({ id, instant, reason, raw, place: { record = 0, topic, partition = 0, offset = 0 } }) {
  const place = topic ? `${topic}, partition ${partition}, offset ${offset}` : `record ${record}`;
  return h("article.letter", { stamp: `${instant} ${id} ${place}` },
    h("p", reason), h("p.note", `${dateTime(millis(instant))} · ${place} · ID ${id}`), raw && h("pre", { tabIndex: 0 }, excerpt(raw)));
}

/** @param {string} base64 */
function excerpt(base64) {
  const length = 8000;
  const head = Uint8Array.from(atob(base64.slice(0, length)), (c) => c.charCodeAt(0));
  return new TextDecoder().decode(head) + (base64.length > length ? "…" : "");
}

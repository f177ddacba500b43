// One table: its heading, its warnings, and a tab for each thing to see.

import { address } from "../lib/address.js";
import { get } from "../lib/api.js";
import { byId, h, update } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { panel } from "../lib/panel.js";
import { health, title, warnings } from "../lib/parts.js";
import { changesOf, figuresOf, onPulse, tableStatus } from "../lib/status.js";
import { activityTab } from "./activity.js";
import { commitsTab } from "./commits.js";
import { differenceTab } from "./difference.js";
import { enginesTab } from "./engines.js";
import { filesTab } from "./files.js";
import { historyTab } from "./history.js";
import { deadLettersTab } from "./letters.js";
import { rowsTab } from "./rows.js";
import { schemaTab } from "./schema.js";

/** @type {[id: string, label: string, show: (place: TablePlace) => Child][]} */
const tabs = [
  ["activity", "Activity", activityTab],
  ["rows", "Rows", rowsTab],
  ["commits", "Commits", commitsTab],
  ["difference", "Difference", differenceTab],
  ["history", "Row history", historyTab],
  ["schema", "Schema", schemaTab],
  ["files", "File groups", filesTab],
  ["dead-letters", "Dead letters", deadLettersTab],
  ["engines", "Other engines", enginesTab],
];

/** @param {TablePlace} place */
export function tablePage(place) {
  const { table, params, signal } = place;
  const [tab, , show] = tabs.find(([id]) => id === params.tab) ?? tabs[0];
  const [badge, links, notices] = [h("span"), h("nav.tabs", { ariaLabel: "Views of the table" }), h(".stack")];
  onPulse(signal, () => {
    const t = tableStatus(table);
    const letters = figuresOf(t)?.dead_letters ?? 0;
    update(badge, t && health(t.healthy));
    update(notices, warnings(t?.warnings.filter((w) => !w.advice || tab === "activity") ?? []));
    update(links, tabs.map(([id, label]) =>
      h("a", { id: `tab-${id}`, href: address({ table, tab: id }), ariaCurrent: id === tab ? "page" : null }, label,
        id === "dead-letters" && letters > 0 && h("span.pill.warn", count(letters)))));
  });
  // On a phone the tabs scroll, and the present one may lie beyond the edge.
  queueMicrotask(() => links.scrollTo(byId(`tab-${tab}`).offsetLeft - links.clientWidth / 3, 0));
  return h(".stack", title(table, badge, facts(place)), links, notices, show(place));
}

/**
 * The tab says why the table cannot be read, so this stays empty until it can.
 * @param {TablePlace} place
 */
function facts({ table, signal }) {
  const list = h("dl.facts");
  const fact = (/** @type {string} */ name, /** @type {string[]} */ values) => values.length > 0 && h("div", h("dt", name), h("dd", values.join(", ")));
  panel(signal, {
    /** @returns {Promise<Schema>} */
    load: (signal) => get("schema", { table }, signal),
    follows: changesOf(table),
    draw: ({ key, partition }) => void update(list, fact("Key", key), fact("Partition", partition)),
  });
  return list;
}

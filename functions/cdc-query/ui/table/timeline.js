// What the chart and the list of commits know of a timeline's entries.

/** @type {import("../lib/api.js").Listing<TimelineEntry>} */
export const timeline = { route: "timeline", member: "instants", parse: JSON.parse };

/** @type {(keyof Counts)[]} */
export const kinds = ["inserted", "updated", "deleted"];

export const services = ["compaction", "clustering", "clean"];

/**
 * Names the table service that made an entry. A commit that changed rows has none.
 * @param {TimelineEntry} entry
 */
export function serviceOf({ action, operation }) {
  if (action === "clean") return "clean";
  if (operation === "COMPACT") return "compaction";
  return operation === "CLUSTER" ? "clustering" : undefined;
}

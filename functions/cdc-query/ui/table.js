// One table: its heading, its warnings, and a tab for each thing to see.

import { get } from "./api.js";
import { activityChart } from "./chart.js";
import { address, errorLine, h, health, stat, update, warnings } from "./dom.js";
import { liveFeed, rowHistory } from "./feed.js";
import { fileGroups } from "./files.js";
import { ago, count, counted, duration } from "./format.js";
import { deadLetters, rows, schemaHistory } from "./lists.js";

// A tab gets {table, key, schema, signal}, and returns its content or {content, show} to hear of each status.
const tabs = new Map([
  ["activity", ["Activity", activity]],
  ["rows", ["Rows", rows]],
  ["history", ["Row history", rowHistory]],
  ["files", ["File groups", fileGroups]],
  ["schema", ["Schema", schemaHistory]],
  ["dead-letters", ["Dead letters", deadLetters]],
]);

export function tablePage({ table, tab, key }, signal) {
  if (!tabs.has(tab)) tab = "activity";
  const [badge, facts, links, notices, body] = [h("span"), h("dl.facts"), h("nav.tabs"), h(".stack"), h(".stack")];
  const [trouble, report] = errorLine();
  let status = null;
  let view = {};

  get("schema", { table }, signal).then((schema) => {
    update(facts, [["Key", schema.key], ["Partition", schema.partition]]
      .map(([name, list]) => list.length > 0 && h("div", h("dt", name), h("dd", list.join(", ")))));
    view = tabs.get(tab)[1]({ table, key, schema, signal });
    update(body, view.content ?? view);
    if (status) view.show?.(status);
  }).catch(report);

  function show(lake) {
    status = lake.tables.find((t) => t.table === table);
    if (!status) return;
    update(badge, health(status.healthy));
    update(notices, warnings(status.warnings));
    update(links, [...tabs].map(([name, [label]]) =>
      h("a", { href: address({ table, tab: name }), ariaCurrent: name === tab ? "page" : null }, label,
        name === "dead-letters" && status.dead_letters > 0 && h("span.pill.warn", count(status.dead_letters)))));
    view.show?.(status);
  }
  return { element: h(".stack", h(".title", h("h1", table), badge, facts), links, trouble, notices, body), show };
}

function activity(context) {
  const figures = h(".stats");
  const chart = activityChart(context);
  function show(t) {
    const { inserted, updated, deleted, replays = 0 } = t.totals;
    update(figures,
      stat("Rows", count(t.rows), `last commit ${ago(t.instant)}`),
      stat("Changes a second", count(t.changes_per_second), `${count(inserted + updated + deleted)} in all`),
      stat("Freshness", t.freshness_seconds == null ? "–" : duration(t.freshness_seconds), "from database to commit"),
      ...(t.publishing ?? []).map((p) => stat(`Published to ${p.format[0].toUpperCase()}${p.format.slice(1)}`,
        p.behind ? `${duration(p.behind_seconds)} behind` : "Up to date", publishingDetail(p, t.publish_every_seconds))),
      stat("Replays dropped", count(replays), "events that came again"));
    chart.show(t);
  }
  return { content: [figures, chart.content, liveFeed(context)], show };
}

function publishingDetail({ behind }, every) {
  const schedule = every ? `every ${duration(every)}` : "each commit at once";
  return behind ? `${counted(behind, "commit")} · ${schedule}` : schedule;
}

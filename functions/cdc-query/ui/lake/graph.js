// How the lake hangs together: sources, tables, views and streams, each with its state.

import { address } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h, svg, update } from "../lib/dom.js";
import { count, counted, duration, since } from "../lib/format.js";
import { panel } from "../lib/panel.js";
import { card, empty, grid, title } from "../lib/parts.js";
import { identifier } from "../lib/quote.js";
import { figuresOf, onStatus, status, tableStatus } from "../lib/status.js";
import { layOut } from "./layout.js";
import { feeders, progress, sourceState } from "./sources.js";

/** @typedef {import("./layout.js").Placed} Placed */

// A node's size, and the distance from one to the next, in pixels.
const [width, height, across, down] = [176, 68, 212, 84];
// The status does not tell when a view is defined.
const pause = 30_000;

/** @param {Place} place */
export function graphPage({ signal }) {
  const [definitions, readers] = [h(".stack"), h(".stack")];
  const graph = panel(signal, {
    /** @returns {Promise<LineageNode[]>} */
    load: async (signal) => (await get("lineage", {}, signal)).nodes,
    pause: () => pause,
    follows: () => JSON.stringify([status.value?.tables.map((t) => t.table), status.value?.lags.map((lag) => lag.name)]),
    draw(nodes) {
      const defined = nodes.filter((node) => node.sql);
      update(definitions, defined.length > 0 && card("Definitions", null, grid("Definitions", definitionColumns, defined)));
      return nodes.length ? drawGraph(layOut(nodes)) : empty("There are no tables yet.");
    },
  });
  onStatus(signal, (lake) => {
    graph.redraw();
    update(readers, feeders(lake));
  });
  return h(".stack", title("Graph"), card("Sources, tables, views and streams", null, graph.element), readers, definitions);
}

/** @param {LineageNode} node */
const kindOf = (node) => node.kind.replace("_", " ");

/** @type {import("../lib/parts.js").GridColumn<LineageNode>[]} */
const definitionColumns = [["Name", (node) => node.name], ["Kind", kindOf], ["SQL", (node) => h("pre", node.sql), "prose"]];

/** @param {Placed[]} all */
function drawGraph(all) {
  const size = { width: Math.max(...all.map((p) => p.column)) * across + width, height: Math.max(...all.map((p) => p.row)) * down + height };
  const edges = all.flatMap((to) => to.inputs.map((from) => edge(from, to)));
  return h(".scroll", { tabIndex: 0, role: "group", ariaLabel: "Graph" },
    h(".graph", { style: { "--width": `${size.width}px`, "--height": `${size.height}px`, "--node-width": `${width}px`, "--node-height": `${height}px` } },
      svg("svg", { ...size, "aria-hidden": "true" }, edges), h("ul", all.map(drawNode))));
}

/**
 * An edge that passes a column runs in the gap between two rows, so that it does not seem to touch the nodes there.
 * @param {Placed} from
 * @param {Placed} to
 */
function edge(from, to) {
  const [x1, y1, x2, y2] = [from.column * across + width, from.row * down + height / 2, to.column * across, to.row * down + height / 2];
  const [gap, lane] = [across - width, y1 + (y2 < y1 ? -down : down) / 2];
  const bend = (/** @type {number} */ x, /** @type {number} */ a, /** @type {number} */ b) => `C${x + gap / 2},${a} ${x + gap / 2},${b} ${x + gap},${b}`;
  const way = to.column - from.column > 1 ? `${bend(x1, y1, lane)} H${x2 - gap} ${bend(x2 - gap, lane, y2)}` : bend(x1, y1, y2);
  return svg("path", { d: `M${x1},${y1} ${way} m-5,-4 l5,4 l-5,4` });
}

/** @param {Placed} placed */
function drawNode({ node, column, row, inputs }) {
  const { note, healthy, href } = describe(node);
  return h(`li.node.${node.kind}`, { style: { "--x": `${column * across}px`, "--y": `${row * down}px` } },
    h("span.label", kindOf(node), healthy === false && h("span.pill.warn", "Needs attention")),
    h(href ? "a.name" : "span.name", { title: node.name, ...(href ? { href } : {}) }, node.name),
    h("span.note", note),
    inputs.length > 0 && h("span.inputs", `from ${inputs.map((p) => p.node.name).join(", ")}`));
}

/**
 * @param {LineageNode} node
 * @returns {{note?: Child, healthy?: boolean, href?: string}}
 */
function describe({ kind, name }) {
  const { sources = [], lags = [], warnings } = status.value ?? {};
  const untroubled = (/** @type {string[]} */ ...subjects) => !warnings?.some((w) => !w.advice && subjects.includes(w.subject ?? ""));
  const reader = (/** @type {Lag[]} */ own) => ({ note: lagState(own), healthy: untroubled(...own.map((lag) => lag.name)) });
  const table = tableStatus(name);
  switch (kind) {
    case "database": {
      const source = sources.find((s) => s.name === name);
      return { note: source && `${sourceState(source)} · ${since(Date.parse(source.seen))}`, healthy: untroubled(name) };
    }
    case "topic":
      return reader(lags.filter((lag) => ["kafka", "spool"].includes(lag.kind) && lag.name.split("/")[0] === name));
    case "stream":
      return reader(lags.filter((lag) => lag.kind === "stream" && lag.name === name));
    case "view":
      return { href: address({ page: "sql", q: `SELECT * FROM ${identifier(name)} LIMIT 100` }) };
    default: {
      const copy = sources.flatMap((s) => s.copies ?? []).find((c) => c.table === name);
      const rows = figuresOf(table)?.rows;
      const behind = lags.filter((lag) => kind !== "table" && lag.table === name);
      const size = [rows === undefined ? "rows unknown" : counted(rows, "row"), behind.length > 0 && `, ${lagState(behind)}`];
      return { note: copy ? progress(copy) : size, healthy: table?.healthy !== false && reader(behind).healthy, href: address({ table: name }) };
    }
  }
}

/** @param {Lag[]} lags */
function lagState(lags) {
  const [records, seconds] = [lags.reduce((sum, lag) => sum + lag.records, 0), Math.max(0, ...lags.map((lag) => lag.seconds))];
  if (lags.some((lag) => lag.error)) return "stopped";
  if (!lags.length) return "no lag reported";
  if (!records && !seconds) return "caught up";
  return seconds ? `${duration(seconds)} behind` : `${count(records)} behind`;
}

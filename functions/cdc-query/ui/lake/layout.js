// Places the nodes of a graph in columns, so that data flows from left to right.

/** @typedef {{node: LineageNode, column: number, row: number, inputs: Placed[]}} Placed */

/**
 * Returns the nodes by column and then by row. A row may be a fraction.
 * @param {LineageNode[]} nodes
 * @returns {Placed[]}
 */
export function layOut(nodes) {
  const all = inColumns(nodes);
  const columns = [...Map.groupBy(all, (p) => p.column)].sort(([a], [b]) => a - b).map(([, column]) => column);
  for (const column of columns) stack(column, (p) => p.inputs);
  // The first column was stacked blindly. Now each of its nodes can move level with what it feeds.
  if (columns.length > 1) stack(columns[0], (p) => all.filter((other) => other.inputs.includes(p)));
  return columns.flat();
}

/**
 * A node stands one column after its furthest input. Tables that nothing feeds stand with those that a source does.
 * @param {LineageNode[]} nodes
 */
function inColumns(nodes) {
  const isSource = (/** @type {LineageNode} */ node) => node.kind === "database" || node.kind === "topic";
  const first = nodes.some(isSource) ? 1 : 0;
  const known = new Map(nodes.map((node) => [node.id, node]));
  /** @type {Map<string, Placed | null>} A null marks a node whose inputs are being placed, which ends a cycle. */
  const placed = new Map();

  /**
   * @param {string} id
   * @returns {Placed[]}
   */
  function place(id) {
    const node = known.get(id);
    if (node && !placed.has(id)) {
      placed.set(id, null);
      const inputs = node.inputs.flatMap(place);
      placed.set(id, { node, inputs, row: 0, column: Math.max(isSource(node) ? 0 : first, ...inputs.map((p) => p.column + 1)) });
    }
    const found = placed.get(id);
    return found ? [found] : [];
  }
  return nodes.flatMap((node) => place(node.id));
}

/**
 * Puts each node of a column as near to the middle of its neighbours as those above it allow.
 * @param {Placed[]} column
 * @param {(p: Placed) => Placed[]} neighbours
 */
function stack(column, neighbours) {
  const last = Number.MAX_SAFE_INTEGER;
  for (const p of column) {
    const rows = neighbours(p).map((other) => other.row);
    p.row = rows.length ? rows.reduce((sum, row) => sum + row) / rows.length : last;
  }
  let free = 0;
  for (const p of column.sort((a, b) => a.row - b.row)) {
    p.row = p.row === last ? free : Math.max(p.row, free);
    free = p.row + 1;
  }
}

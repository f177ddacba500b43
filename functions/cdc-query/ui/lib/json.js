// Rows are cut out of an answer as text. JSON.parse would round their numbers, and move a column named 2025 to the front.

/**
 * Splits an array into its items, or an object into names and values in turn. The text must be valid JSON.
 * @param {string} json
 */
export function split(json) {
  const parts = [];
  for (let i = 0, start = 0, depth = 0; i < json.length; i++) {
    const c = json[i];
    if (c === '"') {
      for (i++; i < json.length && json[i] !== '"'; i++) if (json[i] === "\\") i++;
    } else if (c === "{" || c === "[") {
      if (++depth === 1) start = i + 1;
    } else if (c === "}" || c === "]" ? depth-- === 1 : depth === 1 && (c === "," || c === ":")) {
      parts.push(json.slice(start, i).trim());
      start = i + 1;
    }
  }
  return parts.filter(Boolean);
}

/**
 * Returns an object's members in order, each as its JSON text.
 * @param {string} json
 * @returns {Row}
 */
export function members(json) {
  const parts = split(json);
  const row = new Map();
  for (let i = 0; i < parts.length; i += 2) row.set(JSON.parse(parts[i]), parts[i + 1]);
  return row;
}

/**
 * Returns a string's content, and any other value's JSON text.
 * @param {string} json
 * @returns {string}
 */
export const unquote = (json) => (json.startsWith('"') ? JSON.parse(json) : json);

// Names and values as they are written in other languages, so that none can become code.

/**
 * @param {string} name
 * @param {string} mark Spark's is the backtick
 */
export const identifier = (name, mark = '"') => mark + name.replaceAll(mark, mark + mark) + mark;

/** @param {string} text */
export const sqlText = (text) => `'${text.replaceAll("'", "''")}'`;

/** @param {string} text */
export const pythonText = (text) => JSON.stringify(text);

/** @param {string} text */
export const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/**
 * Returns the value of a line in a Java properties file.
 * @param {string} text
 */
export const propertyValue = (text) => text.replaceAll(/[^!-[\]-~]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

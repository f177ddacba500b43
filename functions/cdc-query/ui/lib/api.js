// Requests to cdc-query and cdc-sql. Each has a deadline, and every failure becomes a Failure.

import { query } from "./address.js";
import { members, split } from "./json.js";
import { askForToken, token } from "./token.js";

/** This is a little over the server's default time budget. */
const usualSeconds = 60;
const decoder = new TextDecoder();

/**
 * @typedef {object} Request
 * @property {string} route a route of cdc-query, or cdc-sql if there is a statement
 * @property {Params} [params]
 * @property {string} [statement]
 * @property {boolean} [writes] makes a 401 a failure, since the token may still be good for reading
 * @property {number} [seconds] how long the whole answer may take
 */

export class Failure extends Error {
  /**
   * @param {{message: string, code?: string, earliest?: string, line?: number, column?: number}} error as the API gives it
   * @param {number} [status] zero if no answer came from cdclake
   */
  constructor(error, status = 0) {
    super(error.message);
    this.detail = error;
    this.status = status;
    /** Whether the same request may succeed later. */
    this.passing = status === 0 || status === 429 || (status >= 500 && status !== 501);
  }
}

/** The addresses are relative, so the page works under any gateway prefix. A namespace after the function's name is kept. */
export const queryRoot = new URL("..", location.href);
const sqlAddress = new URL(`../cdc-sql${queryRoot.pathname.match(/\/cdc-query(\.[^/]+)\/$/)?.[1] ?? ""}`, queryRoot);

/**
 * Returns a whole answer. On a 401 it asks for a token and tries again.
 * @param {Request} request
 * @param {AbortSignal} signal
 */
export async function send(request, signal) {
  for (;;) {
    const sent = token();
    const answer = await exchange(request, sent, signal);
    if (answer.status === 200) return answer;
    if (answer.status !== 401 || request.writes) throw refusal(decoder.decode(answer.body), answer.status, request.route);
    if (sent === token()) await askForToken();
  }
}

/**
 * @param {Request} request
 * @param {string | null} bearer
 * @param {AbortSignal} signal
 */
async function exchange({ route, params = {}, statement, seconds = usualSeconds }, bearer, signal) {
  const url = statement === undefined ? new URL(route, queryRoot) : new URL(sqlAddress);
  url.search = query(params);
  const deadline = AbortSignal.timeout(seconds * 1000);
  try {
    const response = await fetch(url, {
      method: statement === undefined ? "GET" : "POST", body: statement, cache: "no-store",
      headers: bearer ? { Authorization: `Bearer ${bearer}` } : {}, signal: AbortSignal.any([signal, deadline]),
    });
    return { status: response.status, headers: response.headers, body: await response.arrayBuffer() };
  } catch {
    throw new Failure({ message: deadline.aborted ? `The server did not answer within ${seconds} s.` : "The server cannot be reached." });
  }
}

/**
 * @param {string} text
 * @param {number} status
 * @param {string} route
 */
function refusal(text, status, route) {
  const error = parse(text)?.error;
  if (typeof error?.message === "string") return new Failure(error, status);
  const name = route === "cdc-sql" ? route : "cdc-query";
  return new Failure({ message: `The answer was cut off or is not from ${name} (HTTP ${status}). Check that ${name} is running behind this gateway.` });
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/**
 * Returns a JSON answer, and its text. One that ends in an error, or has no end, is a failure.
 * @param {Request} request
 * @param {AbortSignal} signal
 */
export async function read(request, signal) {
  const text = decoder.decode((await send(request, signal)).body);
  const value = parse(text);
  if (!value || value.error) throw refusal(text, 200, request.route);
  return { value, text };
}

/**
 * @param {string} route
 * @param {Params} params
 * @param {AbortSignal} signal
 */
export const get = async (route, params, signal) => (await read({ route, params }, signal)).value;

/**
 * Returns the JSON text of each item in one of an answer's lists.
 * @param {string} text
 * @param {string} member
 */
export const itemsOf = (text, member) => split(members(text).get(member) ?? "[]");

/**
 * A route that answers in pages: where its items are, and how to read one.
 * @template T
 * @typedef {{route: string, member: string, parse: (json: string) => T}} Listing
 */

/**
 * @template T
 * @param {Listing<T>} listing
 * @param {Params} params
 * @param {AbortSignal} signal
 * @returns {Promise<Page<T>>}
 */
export async function getPage({ route, member, parse }, params, signal) {
  const { value, text } = await read({ route, params }, signal);
  const { cursor, more, instant, from, to } = value;
  return { cursor, more, instant, from, to, items: itemsOf(text, member).map((item) => parse(item)) };
}

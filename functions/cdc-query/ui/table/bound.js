// Fields for a moment in a table's history. They take the API's bounds, and times as the page writes them.

import { address } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { exactTime, millis } from "../lib/format.js";
import { field, link } from "../lib/parts.js";
import { changesOf } from "../lib/status.js";

const instantSyntax = /^\d{17}$/;

/**
 * @param {string} label
 * @param {string} id
 * @param {string | undefined} bound
 * @param {string} placeholder
 */
export function boundField(label, id, bound = "", placeholder) {
  const value = instantSyntax.test(bound) && millis(bound) ? exactTime(millis(bound)) : bound;
  return field(label, id, { className: "bound", value, placeholder, title: "A time in UTC such as 2026-12-01 09:30, an age such as 2h, an instant, earliest or latest" });
}

/**
 * Turns a time in UTC into an instant, and leaves any other bound to the server.
 * @param {string} text
 */
export function toBound(text) {
  const time = /^\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,3})?)?( ?UTC)?$/i;
  return (time.test(text.trim()) ? text.replaceAll(/\D/g, "").padEnd(17, "0") : text.trim()) || undefined;
}

/**
 * A view that ends at a past instant cannot change, so it does not follow the table.
 * @param {string} table
 * @param {string | undefined} end
 */
export const followsUntil = (table, end = "") => (instantSyntax.test(end) && millis(end) < Date.now() ? undefined : changesOf(table));

/**
 * Offers the oldest moment that is left, in place of one that has been cleaned.
 * @param {(earliest: string) => Params} instead
 * @returns {(failure: import("../lib/api.js").Failure) => Child}
 */
export const offerEarliest = (instead) => ({ message, detail: { earliest } }) =>
  earliest && h(".notice.bad", h("p", message, " ", link(address(instead(earliest)), "Go to the oldest that is kept")));

/** @param {string | undefined} instant */
export const moment = (instant) => (millis(instant) ? exactTime(millis(instant)) : "the beginning");

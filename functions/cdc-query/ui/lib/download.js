// Buttons that save an export. A link cannot carry the token, so the page fetches the file itself.

import { Failure, send } from "./api.js";
import { h } from "./dom.js";
import { bytes, capital } from "./format.js";
import { panel } from "./panel.js";

const formats = ["csv", "parquet", "arrow"];
const seconds = 600;

/**
 * @param {AbortSignal} signal
 * @param {string} name the file's, without its extension
 * @param {() => import("./api.js").Request} request
 */
export function downloads(signal, name, request) {
  const outcome = h(".outcome", { role: "status" });
  let leave = new AbortController();

  /** @param {string} format */
  function start(format) {
    leave.abort();
    leave = new AbortController();
    const wanted = request();
    outcome.replaceChildren(panel(AbortSignal.any([signal, leave.signal]), {
      once: true,
      load: (signal) => save(`${name}.${format}`, { ...wanted, seconds, params: { ...wanted.params, format } }, signal),
      draw: (size) => h("p.caption", `Saved ${name}.${format}, ${bytes(size)}.`),
    }).element);
  }
  const button = (/** @type {string} */ format) => h("button", { type: "button", onclick: () => start(format) }, format === "csv" ? "CSV" : capital(format));
  const buttons = h(".buttons", { role: "group", ariaLabel: "Download" }, h("span.note", "Download"), formats.map(button));
  return { buttons, outcome };
}

/**
 * @param {string} name
 * @param {import("./api.js").Request} request
 * @param {AbortSignal} signal
 */
async function save(name, request, signal) {
  const { headers, body } = await send(request, signal);
  // A gateway may end a cut answer cleanly.
  if (Number(headers.get("X-Cdclake-Bytes")) !== body.byteLength) {
    throw new Failure({ message: "The file was cut off on its way, so it was not saved. Try again, or export it with the command line." });
  }
  const href = URL.createObjectURL(new Blob([body]));
  h("a", { href, download: name }).click();
  addEventListener("hashchange", () => URL.revokeObjectURL(href), { once: true });
  return body.byteLength;
}

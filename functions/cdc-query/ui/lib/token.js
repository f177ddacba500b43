// The token, and the dialog that asks for it. It is kept only until the tab closes.

import { byId } from "./dom.js";

const key = "cdclake-token";
const dialog = /** @type {HTMLDialogElement} */ (byId("login"));
const input = /** @type {HTMLInputElement} */ (byId("token"));
const forget = byId("forget");

/** @type {Promise<void> | null} */
let asking = null;

export const token = () => sessionStorage.getItem(key);

/** Waits until the user has entered another token. Requests that are refused together share one dialog. */
export function askForToken() {
  return (asking ??= new Promise((resolve) => {
    byId("refused").hidden = token() === null;
    dialog.onclose = () => asking && !dialog.open && dialog.showModal();
    dialog.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(key, input.value.trim());
      input.value = "";
      forget.hidden = false;
      asking = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  }));
}

forget.hidden = token() === null;
forget.onclick = () => {
  sessionStorage.removeItem(key);
  location.reload();
};

// Calls to cdc-query. Addresses are relative, so the page works under any gateway prefix.

const tokenKey = "cdclake-token";
let asking = null;

/** Returns a route's answer. On a 401 it asks for a token and tries again. */
export async function get(route, params, signal) {
  const url = new URL(`../${route}?${new URLSearchParams(params)}`, location.href);
  for (;;) {
    const token = sessionStorage.getItem(tokenKey);
    const response = await fetch(url, { signal, headers: token ? { Authorization: `Bearer ${token}` } : {} });
    if (response.status !== 401) return read(response);
    if (token === sessionStorage.getItem(tokenKey)) await (asking ??= askForToken(token !== null));
  }
}

async function read(response) {
  const text = await response.text();
  let body;
  try {
    body = JSON.parse(text, keepDigits);
  } catch {
    throw new Error(`The answer was cut off or is not from cdc-query (HTTP ${response.status}).`);
  }
  if (body.error) throw Object.assign(new Error(body.error.message), { status: response.status });
  return body;
}

// A key beyond 2^53 would be rounded into another row's.
function keepDigits(_, value, context) {
  const rounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return rounded && context ? JSON.rawJSON(context.source) : value;
}

function askForToken(refused) {
  const dialog = document.getElementById("login");
  const input = document.getElementById("token");
  document.getElementById("refused").hidden = !refused;
  dialog.onclose = () => asking && !dialog.open && dialog.showModal();
  dialog.showModal();
  return new Promise((resolve) => {
    input.form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(tokenKey, input.value.trim());
      input.value = "";
      asking = null;
      dialog.close();
      resolve();
    };
  });
}

/** Runs step again and again, while the tab is visible and until the signal ends. A step may return a longer pause. */
export async function repeat(signal, pause, step, onError) {
  const afterError = 3000;
  while (!signal.aborted) {
    let delay = pause;
    try {
      delay = (await step()) ?? pause;
      onError(null);
    } catch (error) {
      if (!signal.aborted) onError(error);
      delay = Math.max(pause, afterError);
    }
    await new Promise((resolve) => setTimeout(resolve, delay));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

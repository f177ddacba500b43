// The address's fragment says all that a view shows, so that any view can be shared.

/** @param {Params} params those that are undefined are left out */
export function query(params) {
  return String(new URLSearchParams(Object.entries(params).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]))));
}

/** @param {Params} params */
export const address = (params) => `#${query(params)}`;

/** @returns {Params} */
export const current = () => Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value !== ""));

/**
 * Shows a view. If it is the present one, that loads again.
 * @param {Params} params
 */
export function go(params) {
  if (location.hash === address(params)) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = address(params);
}

/**
 * Changes the address, for a view that has changed itself.
 * @param {Params} params
 */
export function remember(params) {
  if (query(current()) !== query(params)) history.pushState(null, "", address(params));
}

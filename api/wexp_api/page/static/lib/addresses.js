// Addresses of the API and of the page's views, which mirror each other.

/** A template tag that escapes its values: path`models/${id}`. */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** The view of a resource: view`models/${id}` is "#/models/…". */
export const view = (parts, ...values) => `#/${path(parts, ...values)}`;

/** Relative to the page, so that a proxy may serve both under a prefix. */
export function urlOf(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
  }
  return url.href;
}

export const go = (address) => location.assign(address);

/** Leaves no entry in the history, and shows the view afresh even if it is the current one. */
export function redirect(address) {
  history.replaceState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}

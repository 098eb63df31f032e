// The view lives in the address, so that Back works and a view can be linked to.

let pending = null; // a view that is shown while a slider moves, and is not yet in the address

const state = () => new URLSearchParams(pending ?? location.hash.slice(1));
export const chosen = (key) => state().get(key);

/** The address of the present view with `changes`, in which null takes a key out. */
export function address(changes) {
  const next = state();
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === "") next.delete(key);
    else next.set(key, value);
  }
  return `#${next}`;
}

export function go(changes, { replace = false } = {}) {
  const next = address(changes);
  pending = null;
  history[replace ? "replaceState" : "pushState"](null, "", next);
  dispatchEvent(new Event("view"));
}

export function preview(changes) {
  pending = address(changes).slice(1);
  dispatchEvent(new Event("view"));
}

export const toggle = (key, value) => go({ [key]: chosen(key) === value ? null : value });

export const sessionAddress = (id, thread = null) =>
  address({ view: "session", session: id, thread, at: null, zoom: null });

addEventListener("popstate", () => {
  pending = null;
  dispatchEvent(new Event("view"));
});

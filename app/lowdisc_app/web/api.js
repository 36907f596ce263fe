// Calls to the service. The key lives in this tab's storage, and travels only in a header.

import { stringify } from "./format.js";

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (secret) => sessionStorage.setItem("key", secret),
  forget: () => sessionStorage.removeItem("key"),
};

/** The `name` and `role` of the key, as the service last gave them. */
export const caller = {};

/** A path with those of the parameters that have a value. */
export function url(path, parameters) {
  const query = new URLSearchParams(
    Object.entries(parameters).filter(([, value]) => value != null && value !== ""),
  );
  return query.size ? `${path}?${query}` : path;
}

export const credentials = () => (key.get() ? { Authorization: `Bearer ${key.get()}` } : {});

/** The error for a call that got no answer. It is `passing`: the same call may work later. */
export function outage() {
  dispatchEvent(new Event("outage"));
  return Object.assign(new Error("The service is not answering."), { passing: true });
}

const unlessAborted = (error) => {
  throw error.name === "AbortError" ? error : outage();
};

/** A good response, or an error that has the service's explanation, `status` and stable `code`. */
export async function accepted(response) {
  if (response.ok) return response;
  const { status } = response;
  const { detail = `The service answered ${status}.`, type } = await response.json().catch(() => ({}));
  if (status >= 500 && !type) throw outage(); // A proxy answered in its place.
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  if (status === 503) dispatchEvent(new Event("unavailable"));
  throw Object.assign(new Error(detail), { status, code: type?.split(":").at(-1), passing: status === 503 });
}

export const call = async (path, options) =>
  accepted(await fetch(path, { ...options, headers: credentials() }).catch(unlessAborted));

// Seeds and polynomials have up to 64 bits, which a double would round.
const exactly = (_, value, context) =>
  value > Number.MAX_SAFE_INTEGER && /^\d+$/.test(context?.source) ? BigInt(context.source) : value;

export const read = async (response) => JSON.parse(await response.text().catch(unlessAborted), exactly);

export const get = async (path, signal) => read(await call(path, { signal }));

export async function post(path, body, signal) {
  return read(
    await call(path, { method: "POST", body: body instanceof Blob ? body : stringify(body), signal }),
  );
}

/** The numbers of a design, row after row. */
export async function points(design, signal) {
  const response = await call(url("/v1/points", { ...design, format: "raw" }), { signal });
  return new Float64Array(await response.arrayBuffer().catch(unlessAborted));
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

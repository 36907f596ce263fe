// Calls to the service. The key lives in this tab's storage, and travels only in a header.

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (secret) => sessionStorage.setItem("key", secret),
  forget: () => sessionStorage.removeItem("key"),
};

/** A path with those of the parameters that have a value. */
export function url(path, parameters) {
  const query = new URLSearchParams(
    Object.entries(parameters).filter(([, value]) => value != null && value !== ""),
  );
  return query.size ? `${path}?${query}` : path;
}

/** The response, or an error that has the service's explanation, `status` and stable `code`. */
export async function call(path, options) {
  const headers = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The service is not answering.");
  });
  if (response.ok) return response;
  const { detail, type } = await response
    .json()
    .catch(() => ({ detail: `The service answered ${response.status}.` }));
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  throw Object.assign(new Error(detail), { status: response.status, code: type?.split(":").at(-1) });
}

// Seeds and polynomials have up to 64 bits, which a double would round.
const exactly = (_, value, context) =>
  value > Number.MAX_SAFE_INTEGER && /^\d+$/.test(context?.source) ? BigInt(context.source) : value;

const read = async (response) => JSON.parse(await response.text(), exactly);

export const get = async (path, signal) => read(await call(path, { signal }));

export async function post(path, body, signal) {
  return read(
    await call(path, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body), signal }),
  );
}

/** The numbers of a design, row after row. */
export async function points(design, signal) {
  const response = await call(url("/v1/points", { ...design, format: "raw" }), { signal });
  return new Float64Array(await response.arrayBuffer());
}

export const giveName = (id, name) =>
  call(`/v1/generators/${id}/names/${encodeURIComponent(name)}`, { method: "PUT" });

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

// Shows the view that the address names, and the state of the service.

import { get, key } from "./api.js";
import { attempt, fill, h } from "./dom.js";
import { several } from "./format.js";
import { catalogue } from "./views/catalogue.js";
import { construct } from "./views/construct.js";
import { generator } from "./views/generator.js";
import { job, jobs } from "./views/jobs.js";
import { points } from "./views/points.js";
import { signIn } from "./views/sign-in.js";
import { studies, study } from "./views/studies.js";
import { surrogate, surrogates } from "./views/surrogates.js";

// For each section, its own view and that of one item. A view takes a signal that ends it, and the item's id.
const SECTIONS = new Map([
  ["generators", [catalogue, generator]],
  ["construct", [construct]],
  ["points", [points]],
  ["surrogates", [surrogates, surrogate]],
  ["studies", [studies, study]],
  ["jobs", [jobs, job]],
]);

const [main, health, forget] = ["main", "#health", "#forget"].map((selector) =>
  document.querySelector(selector),
);
let current;

function show(view, id) {
  current?.abort();
  current = new AbortController();
  const [place, { signal }] = [h("div.stack", h("p.empty", "Loading…")), current];
  fill(main, place);
  forget.hidden = !key.get();
  attempt(place, async () => fill(place, await view(signal, id)));
}

function missing() {
  throw new Error("There is no such page.");
}

function route() {
  const [, section = "generators", id] = location.hash.match(/^#\/([^/?]+)(?:\/([^?]+))?/) ?? [];
  for (const tab of document.querySelectorAll("nav a"))
    tab.ariaCurrent = tab.hash === `#/${section}` ? "page" : null;
  // An id goes into the path of a call, so it must not be able to name another.
  const view = !id || /^\w[\w.-]*$/.test(id) ? SECTIONS.get(section)?.[id ? 1 : 0] : null;
  show(view ?? missing, id);
  scrollTo(0, 0);
}

async function checkHealth() {
  const { workers, message } = await get("/v1/health").catch((error) => error);
  const ready = workers?.filter(({ state }) => state === "ready");
  const gpu = ready?.some(({ device }) => device === "gpu") ? ", GPU" : "";
  health.textContent = ready ? several(ready.length, "worker") + gpu : "Not ready";
  Object.assign(health, { className: ready ? "" : "down", title: message ?? "" });
  setTimeout(checkHealth, 10_000);
}

forget.onclick = () => {
  key.forget();
  route();
};
addEventListener("unauthorized", () => {
  const refused = Boolean(key.get());
  key.forget();
  show(() => signIn(refused, route));
});
addEventListener("hashchange", route);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", route);
route();
checkHealth();

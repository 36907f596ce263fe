// Shows the view that the address names.

import { caller, get, key } from "./api.js";
import { fill, h, load } from "./dom.js";
import { watchHealth } from "./health.js";
import { campaign, campaignReport } from "./views/campaign.js";
import { campaigns } from "./views/campaigns.js";
import { catalogue } from "./views/catalogue.js";
import { construct } from "./views/construct.js";
import { generator } from "./views/generator.js";
import { integral } from "./views/integral.js";
import { integrals } from "./views/integrals.js";
import { job, jobs } from "./views/jobs.js";
import { points } from "./views/points.js";
import { ranking, rankings } from "./views/rankings.js";
import { signIn } from "./views/sign-in.js";
import { start } from "./views/start.js";
import { studies, study } from "./views/studies.js";
import { surrogate, surrogates } from "./views/surrogates.js";

// For each section, its own view and that of one item. A view takes a signal that ends it, and the item's id.
const SECTIONS = new Map([
  ["", [start]],
  ["generators", [catalogue, generator]],
  ["construct", [construct]],
  ["points", [points]],
  ["campaigns", [campaigns, campaign]],
  ["reports", [campaigns, campaignReport]],
  ["surrogates", [surrogates, surrogate]],
  ["studies", [studies, study]],
  ["integrals", [integrals, integral]],
  ["rankings", [rankings, ranking]],
  ["jobs", [jobs, job]],
]);

const [main, forget, role] = ["main", "#forget", "#role"].map((selector) => document.querySelector(selector));
let current;

async function show(view, id) {
  current?.abort();
  current = new AbortController();
  const [place, { signal }] = [h("div.stack", h("p.empty", "Loading…")), current];
  fill(main, place);
  forget.hidden = !key.get();
  await load(place, async () => fill(place, await view(signal, id)));
}

/** The view, once the key's role is known. */
const withRole = (view) => async (signal, id) => {
  if (!caller.role) Object.assign(caller, await get("/caller", signal));
  role.hidden = caller.role !== "read-only";
  fill(
    role,
    `The key ${caller.name} is read-only: you can look and download, but not start or change anything.`,
  );
  return view(signal, id);
};

function forgetKey() {
  key.forget();
  caller.role = undefined;
  role.hidden = true;
}

function missing() {
  throw new Error("There is no such page.");
}

function route() {
  const [, section = "", id] = location.hash.match(/^#\/([^/?]+)(?:\/([^?]+))?/) ?? [];
  for (const tab of document.querySelectorAll("nav a"))
    tab.ariaCurrent = tab.hash === `#/${section}` ? "page" : null;
  // An id goes into the path of a call, so it must not be able to name another.
  const view = !id || /^\w[\w.-]*$/.test(id) ? SECTIONS.get(section)?.[id ? 1 : 0] : null;
  return show(withRole(view ?? missing), id);
}

const focusHeading = () => main.querySelector("h1")?.focus({ preventScroll: true });

/** Shows the view, and takes the keyboard there unless the user has already gone elsewhere. */
async function arrive() {
  const before = document.activeElement;
  await route();
  if ([before, document.body].includes(document.activeElement)) focusHeading();
}

document.querySelector("#skip").onclick = focusHeading;
forget.onclick = () => {
  forgetKey();
  route();
};
addEventListener("unauthorized", () => {
  const refused = Boolean(key.get());
  if (!refused && main.querySelector(".sign-in")) return;
  forgetKey();
  show(() => signIn(refused, arrive));
});
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  arrive();
});
addEventListener("changed", arrive);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", route);
watchHealth(document.querySelector("#health"));
route();

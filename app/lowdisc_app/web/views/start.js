// The first page: what one can do here, and a search of all that is stored.

import { get } from "../api.js";
import { card, fill, h, heading, link, note } from "../dom.js";
import { live } from "../form.js";
import { count, sizes, words } from "../format.js";
import { itemLink, listing, matching, PROVENANCE, SEARCH } from "../table.js";

const TASKS = [
  [
    "campaigns",
    "I have a simulator",
    "Say how its inputs vary, download the runs to make, and bring back the results for a report.",
  ],
  [
    "surrogates",
    "I have a table of runs",
    "Drop in a CSV or xlsx file, and see which inputs matter and how the output is distributed.",
  ],
  [
    "integrals",
    "I need an expected value",
    "Of your own values or a built-in problem, with an interval and its convergence.",
  ],
  ["points", "I need points", "Look at a Sobol' net, a lattice or a Latin hypercube, and download it."],
  [
    "construct",
    "I need a rule for my weights",
    "Construct a lattice or a polynomial lattice rule, or import one into the catalogue.",
  ],
  [
    "rankings",
    "Which generator is best?",
    "Put several side by side, with their errors and their worst projections.",
  ],
];
const COLLECTIONS = {
  campaigns: "Campaigns",
  surrogates: "Surrogates",
  integrals: "Integrals",
  generators: "Generators",
  rankings: "Comparisons",
  studies: "Studies",
};

const columns = (section) => [
  ["Name", (one) => itemLink(section, one)],
  ["Kind", (one) => words(one.kind ?? one.method)],
  ["Of", (one) => one.problem ?? one.output_names?.join(", "), "text"],
  ["Points", (one) => one.n && sizes(one), "number"],
  ["Dimension", (one) => count(one.dimension), "number"],
  ...PROVENANCE,
];

async function matches([section, title], search, signal) {
  const place = h("div.stack");
  await listing(place, `/v1/${section}`, { columns: columns(section), keep: matching(search), signal });
  return place.firstChild && card(title, place);
}

/** Jobs are too many to read through, so only an id finds one. */
async function jobWithId(search, signal) {
  if (!/^[\da-f]{8,}$/.test(search)) return undefined;
  const job = await get(`/v1/jobs/${search}`, signal).catch((error) => {
    if (error.status !== 404) throw error;
  });
  return job && card("Jobs", link(`jobs/${job.id}`, job.description || job.kind));
}

const task = ([section, title, text]) =>
  h("a.card.task", { href: `#/${section}` }, h("h2", title), note(text));

export function start(signal) {
  const { element, place } = live([SEARCH], signal, async ({ search }, place, signal) => {
    if (!search) return fill(place, h("div.columns.thirds", TASKS.map(task)));
    const found = await Promise.all([
      ...Object.entries(COLLECTIONS).map((collection) => matches(collection, search, signal)),
      jobWithId(search, signal),
    ]);
    fill(place, found.some(Boolean) ? found : h("p.empty", "Nothing matches."));
  });
  return [
    heading("Start", "From few runs of a simulator: its mean, its tails and the inputs that matter."),
    element,
    place,
  ];
}

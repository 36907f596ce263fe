// The stored generators: searching them, and importing a file.

import { call, url } from "../api.js";
import { alert, asForm, attempt, card, fill, h, heading, link, mainAction, note } from "../dom.js";
import { form, live } from "../form.js";
import { count, figure, shortId, sizes, words } from "../format.js";
import { whole } from "../numbers.js";
import { itemLink, listing, matching, PROVENANCE, SEARCH } from "../table.js";
import { dropZone, upload } from "../upload.js";
import { BUILT_IN } from "./design.js";

const KINDS = {
  "": "Any",
  lattice: "Lattice",
  polynomial_lattice: "Polynomial lattice",
  digital_net: "Digital net",
  prime_net: "Net in an odd base",
};
const FORMATS = {
  "": "Recognise it",
  lattice: "lattice: a generating vector",
  plattice: "plattice: a polynomial lattice",
  dnet: "dnet: matrices",
  "dnet-msb": "dnet-msb: matrices, top row in the highest bit",
  col: "col: matrices, top row in the lowest bit",
  sobol: "sobol: direction numbers",
  soboljk: "soboljk: Joe and Kuo's direction numbers",
  json: "json",
};

const FIELDS = [
  { ...SEARCH, placeholder: "Part of a name, id or owner" },
  { name: "kind", label: "Kind", options: KINDS },
  { name: "n", label: "Points", placeholder: "Any" },
  { name: "dimension", label: "Dimension", placeholder: "Any" },
];

const COLUMNS = [
  ["Generator", (one) => itemLink("generators", one)],
  ["Kind", (one) => words(one.kind)],
  ["Points", sizes, "number"],
  ["Dimension", (one) => count(one.dimension), "number"],
  ["Weights", (one) => words(one.weights)],
  ["Worst-case error", (one) => figure(one.error_bound), "number"],
  ["Origin", (one) => one.origin],
  ...PROVENANCE,
];

function search(values, place, signal) {
  const nothing = Object.values(values).some(Boolean)
    ? "No generator matches."
    : ["The catalogue is empty. ", link("construct", "Construct a generator"), ", or import a file."];
  return listing(place, "/v1/generators", {
    columns: COLUMNS,
    filters: {
      kind: values.kind,
      n: whole(values.n, "Points"),
      dimension: whole(values.dimension, "Dimension"),
    },
    keep: matching(values.search),
    empty: h("p.empty", nothing),
    signal,
  });
}

/** Gives a generator the name of its file, with its short id if another has that name. */
async function nameAfter(file, { id, names }) {
  const name = file.name
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+/, "")
    .slice(0, 80);
  const give = (name) => call(`/v1/generators/${id}/names/${name}`, { method: "PUT" });
  if (names.length || !name) return;
  await give(name).catch((error) => {
    if (error.status !== 409 && error.status !== 422) throw error;
    return give(`${name}.${shortId(id)}`);
  });
}

async function importFile(file, parameters, place, signal) {
  const one = await upload(url("/v1/generators/import", parameters), file, place, signal);
  await nameAfter(file, one);
  if (!signal.aborted) location.hash = `/generators/${one.id}`;
}

/** Whatever made the service refuse a file, its number of points or its format may be what is missing. */
function askAbout(file, format, error, place, signal) {
  const { element, values } = form(
    [
      { name: "points", label: "The file's points", placeholder: "Such as 2^20", api: "n" },
      { name: "format", label: "The file's format", options: FORMATS, value: format, wide: true },
    ],
    undefined,
    { addressed: false },
  );
  const problem = h("div.stack");
  const again = mainAction("Import", problem, () => {
    const { points, format } = values();
    return importFile(file, { n: whole(points, "The file's points"), format }, problem, signal);
  });
  fill(place, asForm(problem, element, h("div.row", again)));
  fill(problem, alert(error.message));
  element.querySelector("input").focus();
}

function importer(signal) {
  const place = h("div.stack");
  const zone = dropZone("Import a file", (file) => {
    // Only its name says that the matrices of a .col file start at the lowest bit.
    const format = /\.col$/i.test(file.name) ? "col" : "";
    attempt(place, () =>
      importFile(file, { format }, place, signal).catch((error) => {
        if (error.status !== 422) throw error;
        askAbout(file, format, error, place, signal);
      }),
    );
  });
  return [zone, place];
}

export function catalogue(signal) {
  const { element, place } = live(FIELDS, signal, search);
  const builtIn = (name, i) => [i ? ", " : "", link(`points?generator=${name}`, name)];
  return [
    heading(
      "Catalogue",
      "Every generating vector and net that this service has constructed or imported.",
      h("a.button", { href: "#/rankings" }, "Compare"),
      h("a.button.primary", { href: "#/construct" }, "Construct"),
    ),
    importer(signal),
    card(null, element, place),
    note("Always there: ", Object.keys(BUILT_IN).map(builtIn), "."),
  ];
}

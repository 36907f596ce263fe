// The stored generators: searching them, and importing a file.

import { post, url } from "../api.js";
import { action, alert, attempt, card, fill, h, heading, link, note } from "../dom.js";
import { live } from "../form.js";
import { count, figure, sizes, title, when, words } from "../format.js";
import { whole } from "../numbers.js";
import { listing } from "../table.js";

const KINDS = {
  "": "Any",
  lattice: "Lattice",
  polynomial_lattice: "Polynomial lattice",
  digital_net: "Digital net",
  prime_net: "Net in an odd base",
};
const BUILT_IN = ["lattice2", "lattice", "sobol", "iid", "halton", "faure", "kronecker", "latin"];

const FIELDS = [
  { name: "search", label: "Search", placeholder: "Part of a name, id or owner", wide: true },
  { name: "kind", label: "Kind", options: KINDS },
  { name: "n", label: "Points", placeholder: "Any" },
  { name: "dimension", label: "Dimension", placeholder: "Any" },
];

const COLUMNS = [
  ["Generator", (one) => link(`generators/${one.id}`, title(one))],
  ["Kind", (one) => words(one.kind)],
  ["Points", sizes, "number"],
  ["Dimension", (one) => count(one.dimension), "number"],
  ["Worst-case error", (one) => figure(one.error_bound), "number"],
  ["Origin", (one) => [one.origin, one.owners && ` by ${one.owners.join(", ")}`]],
  ["Created", (one) => when(one.created_at)],
];

function search(values, place, signal) {
  const text = values.search.toLowerCase();
  const matches = (one) =>
    [one.id, ...one.names, ...(one.owners ?? [])].some((name) => name.toLowerCase().includes(text));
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
    keep: text ? matches : undefined,
    empty: h("p.empty", nothing),
    signal,
  });
}

/** Imports a file. If the service needs to be told its number of points or its format, asks for them. */
async function importFile(file, parameters, place, signal) {
  try {
    const { id } = await post(url("/v1/generators/import", parameters), file, signal);
    location.hash = `/generators/${id}`;
  } catch (error) {
    if (error.code !== "file_needs_n" && error.code !== "file_needs_format") throw error;
    const n = h("input", { value: parameters.n ?? "", placeholder: "Such as 2^20" });
    const format = h("input", { value: parameters.format ?? "", placeholder: "Recognised" });
    const problem = h("div.stack", alert(error.message));
    const again = action("Import", problem, () => {
      const stated = { n: whole(n.value.trim(), "The file's points"), format: format.value.trim() };
      return importFile(file, stated, place, signal);
    });
    const fields = h("div.fields", h("label", "The file's points", n), h("label", "The file's format", format));
    fill(place, card(file.name, problem, fields, h("div.row", again)));
  }
}

export function catalogue(signal) {
  const messages = h("div.stack");
  const chooser = h("input", { type: "file", hidden: true });
  chooser.onchange = async () => {
    const [file] = chooser.files;
    // Only its name says that the matrices of a .col file start at the lowest bit.
    const format = /\.col$/i.test(file.name) ? "col" : undefined;
    await attempt(messages, () => importFile(file, { format }, messages, signal));
    chooser.value = "";
  };
  const { element, place } = live(FIELDS, signal, search);
  const builtIn = (name) => link(`points?generator=${name}`, name);
  return [
    heading(
      "Catalogue",
      "Every generating vector and net that this service has constructed or imported.",
      chooser,
      h("button", { onclick: () => chooser.click() }, "Import a file"),
      h("a.button.primary", { href: "#/construct" }, "Construct"),
    ),
    messages,
    card(null, element, place),
    note("Always there: ", ...BUILT_IN.flatMap((name, i) => [i ? ", " : "", builtIn(name)]), "."),
  ];
}

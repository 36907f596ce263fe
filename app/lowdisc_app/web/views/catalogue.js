// The stored generators: searching them, and importing a file.

import { post } from "../api.js";
import { attempt, card, h, heading, link, note } from "../dom.js";
import { live, whole } from "../form.js";
import { count, figure, sizes, title, when, words } from "../format.js";
import { listing } from "../table.js";

const KINDS = {
  "": "Any",
  lattice: "Lattice",
  polynomial_lattice: "Polynomial lattice",
  digital_net: "Digital net",
};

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

export function catalogue(signal) {
  const messages = h("div.stack");
  const chooser = h("input", { type: "file", hidden: true });
  chooser.onchange = async () => {
    await attempt(messages, async () => {
      const { id } = await post("/v1/generators/import", chooser.files[0], signal);
      location.hash = `/generators/${id}`;
    });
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
    note("Always there: ", builtIn("lattice"), ", ", builtIn("sobol"), " and ", builtIn("iid"), "."),
  ];
}

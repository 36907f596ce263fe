// Integrals: the list, and a form for a new one, of a built-in problem or of the user's own values.

import { asForm, attempt, card, fill, h, heading, note, turns } from "../dom.js";
import { form, live } from "../form.js";
import { count, figure, several, shortId, size } from "../format.js";
import { integer, number } from "../numbers.js";
import { itemLink, PROVENANCE, searchable } from "../table.js";
import { dropZone, upload } from "../upload.js";
import { launcher } from "../watch.js";
import { BUILT_IN, design, designFields, pointFiles, storedGenerators } from "./design.js";
import { problemFields } from "./problems.js";

const MOST_LISTED_COLUMNS = 100;
const SOURCES = { problem: "A built-in problem", values: "My own values, from a file" };
const METHOD = {
  name: "method",
  label: "Interval from",
  value: "replications",
  options: { replications: "Replications", bayesian: "One point set (Bayesian)" },
  wide: true,
};
const CONFIDENCE = {
  name: "confidence",
  label: "Confidence",
  value: "0.95",
  options: { "0.90": "90%", 0.95: "95%", 0.99: "99%", 0.999: "99.9%" },
};

const COLUMNS = [
  ["Integral", (one) => itemLink("integrals", one)],
  [
    "Of",
    (one) =>
      one.problem ??
      (one.surrogate
        ? `surrogate ${shortId(one.surrogate)}`
        : (one.output_names?.join(", ") ?? "given values")),
    "text",
  ],
  ["Dimension", (one) => count(one.dimension), "number"],
  ["Points", (one) => size(one.n), "number"],
  ["Estimate", (one) => figure(one.estimate, 7), "number"],
  ["Standard error", (one) => figure(one.standard_error, 2), "number"],
  ["Tolerance", (one) => one.converged != null && (one.converged ? "met" : "not met")],
  ...PROVENANCE,
];

const accuracy = ({ method, confidence }) => ({ method, confidence: Number(confidence) });

async function ofProblem(stored, signal) {
  const { fields, problem } = await problemFields("keister", "values.problem", signal);
  const { element, values } = form([
    ...fields,
    { name: "dimension", label: "Dimension", value: "5" },
    "Accuracy",
    { name: "rel_tol", label: "Relative tolerance", value: "1e-4", placeholder: "None" },
    { name: "abs_tol", label: "Absolute tolerance", placeholder: "None" },
    CONFIDENCE,
    METHOD,
    {
      name: "generator",
      label: "Generator",
      placeholder: "Automatic",
      suggestions: { ...BUILT_IN, ...stored },
    },
    { name: "max_n", label: "Most points", placeholder: "Automatic" },
    { name: "seed", label: "Seed", value: "0" },
  ]);
  function body() {
    const stated = values();
    if (!stated.rel_tol && !stated.abs_tol) throw new Error("Give a relative or an absolute tolerance.");
    return {
      values: { problem: problem(stated) },
      dimension: integer(stated.dimension, "Dimension"),
      rel_tol: stated.rel_tol ? number(stated.rel_tol, "Relative tolerance") : undefined,
      abs_tol: stated.abs_tol ? number(stated.abs_tol, "Absolute tolerance") : undefined,
      ...accuracy(stated),
      generator: stated.generator || undefined,
      max_n: integer(stated.max_n, "Most points"),
      seed: integer(stated.seed, "Seed"),
    };
  }
  const advice = note("The points double until the interval is within either tolerance.");
  return asForm(element, advice, launcher("Integrate", "/v1/integrals", body, signal));
}

const rowsOf = (shape) => (shape.length === 3 ? shape[0] * shape[1] : shape[0]);

/** A place for the file of values, which outlives a reload. `chosen()` gives them as a request states them. */
function valuesFile(signal) {
  const place = h("div.stack");
  let array = JSON.parse(sessionStorage.getItem("values"));
  function keep(changed) {
    array = changed;
    sessionStorage.setItem("values", JSON.stringify(array));
  }
  function show() {
    const headers = array.columns?.length <= MOST_LISTED_COLUMNS ? array.columns : [];
    const field = {
      name: "columns",
      label: "Outputs",
      several: true,
      value: array.ticked,
      options: { ...headers },
      api: "values.columns columns",
    };
    const outputs = form(headers.length > 1 ? [field] : [], undefined, { addressed: false });
    outputs.element.addEventListener("input", () => keep({ ...array, ticked: outputs.values().columns }));
    fill(
      place,
      h("p", `${array.file} has ${several(rowsOf(array.shape), "row")}.`),
      headers.length > 1 && [
        outputs.element,
        note("With none ticked, each column of numbers is an output, except the points and the run numbers."),
      ],
    );
  }
  const next = turns(signal);
  const zone = dropZone("Choose the values", (file) =>
    attempt(place, async () => {
      keep(null);
      const { id, shape, columns } = await upload("/v1/arrays", file, place, next());
      keep({ id, shape, columns, file: file.name });
      show();
    }),
  );
  if (array) show();
  function chosen() {
    if (!array) throw new Error("Choose the file of values first.");
    return { array: array.id, columns: array.ticked ? array.ticked.split(",").map(Number) : undefined };
  }
  return { element: [zone, place], chosen };
}

function ofValues(stored, signal) {
  const fields = designFields(stored, { n: "256", dimension: "5", replications: "8" });
  const replications = fields.find(({ name }) => name === "replications");
  replications.when = ({ seed, method }) => seed && method === "replications";
  const { element, values } = form(["1. Choose the points", ...fields, METHOD, CONFIDENCE]);
  const file = valuesFile(signal);
  const body = () => ({ design: design(values()), values: file.chosen(), ...accuracy(values()) });
  return asForm(
    element,
    h("h2", "2. Run your simulator at each point"),
    pointFiles(values),
    h("h2", "3. Bring the values"),
    note(
      "A CSV, xlsx, JSON or npy file with a row for each point. If it has the points too, the order is free.",
    ),
    file.element,
    launcher("Integrate these values", "/v1/integrals", body, signal),
  );
}

export async function integrals(signal) {
  const stored = await storedGenerators(signal);
  const source = { name: "source", label: "Integrate", value: "problem", options: SOURCES, wide: true };
  const { element, place } = live([source], signal, async ({ source }, place, signal) =>
    fill(place, await (source === "problem" ? ofProblem : ofValues)(stored, signal)),
  );
  const empty = h("p.empty", "There are no integrals yet.");
  return [
    heading("Integrals", "An expected value, with an interval that should hold it."),
    card("New integral", element, place),
    card(null, searchable("/v1/integrals", { columns: COLUMNS, empty }, signal)),
  ];
}

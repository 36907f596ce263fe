// The stored surrogates, and one of them.

import { get, url } from "../api.js";
import { attempt, card, facts, folded, h, heading, link, note, turns } from "../dom.js";
import { query } from "../form.js";
import { count, figure, json, provenance, size } from "../format.js";
import { naming, removal } from "../names.js";
import { plot } from "../plot.js";
import { METHODS } from "../report/subject.js";
import { report } from "../report/view.js";
import { itemLink, PROVENANCE, searchable } from "../table.js";
import { downloads } from "../transfer.js";
import { dropZone, upload } from "../upload.js";
import { launcher } from "../watch.js";
import { uploadedTable } from "./uploaded-table.js";

const EXAMPLE = {
  method: "gp",
  design: { generator: "lattice2", n: 128, dimension: 6, seed: 1, transform: "tent" },
  values: { problem: { name: "keister" } },
};

const method = (one) => METHODS[one.method] ?? one.method;

/** Some of so many names, or else their number. */
const named = (names, total) =>
  names ? names.slice(0, 3).join(", ") + (total > 3 ? ` and ${count(total - 3)} more` : "") : count(total);

const COLUMNS = [
  ["Surrogate", (one) => itemLink("surrogates", one)],
  ["Problem", (one) => one.problem],
  ["Outputs", (one) => named(one.output_names, one.outputs), "text"],
  ["Inputs", (one) => named(one.input_names, one.dimension), "text"],
  ["Runs", (one) => size(one.n), "number"],
  ["Method", method],
  ...PROVENANCE,
];

export function surrogates(signal) {
  const given = query();
  if (given.has("table")) return uploadedTable(given.get("table"), given.get("file"), signal);
  const place = h("div.stack");
  const next = turns(signal);
  const send = (file) =>
    attempt(place, async () => {
      const { id } = await upload("/v1/arrays", file, place, next());
      location.hash = url("/surrogates", { table: id, file: file.name });
    });
  const empty = [
    h("p", "There are no surrogates yet. Drop in a table above, or try a built-in problem."),
    launcher("Fit an example", "/v1/surrogates", () => EXAMPLE, signal),
  ];
  return [
    heading("Surrogates", "Cheap models of expensive functions."),
    card(
      "From a table of runs",
      note("CSV or xlsx, with one row a run, and columns for its inputs and outputs."),
      dropZone("Choose a table", send),
      place,
    ),
    card(null, searchable("/v1/surrogates", { columns: COLUMNS, empty }, signal)),
  ];
}

function losses(one) {
  const { history, tolerance, generalization_error } = one;
  const x = history.map(({ epoch }) => epoch);
  const level = (name, value, dash) =>
    value > 0 && { name, x: [0, x.at(-1)], y: [value, value], mode: "lines", line: { dash, width: 1.5 } };
  const traces = [
    { name: "training", x, y: history.map(({ training_error }) => training_error), mode: "lines" },
    level("on new points, at the end", generalization_error, "dash"),
    level("tolerance", tolerance, "dot"),
  ];
  return card(
    "Loss",
    facts({
      Parameters: count(one.parameters),
      "Training error": figure(one.training_error, 3),
      "Generalisation error": figure(generalization_error, 3),
      "Tolerance met": one.converged ? "yes" : "no",
    }),
    note("The root mean square error, over all outputs."),
    plot(traces.filter(Boolean), { x: { title: "epoch" }, y: { title: "error", type: "log" }, shape: "low" }),
  );
}

function usage(one) {
  const locate = (format) => ({
    path: url(`/v1/surrogates/${one.id}/export`, { format }),
    file: `${one.id}.${format}`,
  });
  const { request, history, ...result } = one;
  return card(
    "Use it",
    note("The file predicts without the service."),
    downloads({ npz: "NumPy", ...(["gp", "dnn"].includes(one.method) && { onnx: "ONNX" }) }, locate),
    note("It is also a UM-Bridge model."),
    h("pre", `umbridge.HTTPModel("${location.origin}", "${one.id}")`),
    folded("Request", h("pre", json(request))),
    folded("Result", h("pre", json(result))),
  );
}

export async function surrogate(signal, id) {
  const one = await get(`/v1/surrogates/${id}`, signal);
  const outputs = one.columns?.outputs.filter((name) => typeof name === "string");
  const about = one.request.values?.problem?.name ?? (outputs?.length && named(outputs, one.outputs));
  const title = one.names?.join(", ") || (about ? `${method(one)} of ${about}` : method(one));
  return [
    heading(title, [
      provenance(one),
      one.campaign && [" · ", link(`campaigns/${one.campaign}`, "Its campaign")],
    ]),
    await report(title, one, undefined, signal),
    one.history && losses(one),
    h(
      "div.columns.top.controls",
      usage(one),
      card("Names", naming("surrogates", one), removal("surrogates", one)),
    ),
  ];
}

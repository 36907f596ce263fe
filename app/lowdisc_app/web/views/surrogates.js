// The stored surrogates, and one of them.

import { get, url } from "../api.js";
import { card, facts, fill, folded, h, heading, link, note } from "../dom.js";
import { live } from "../form.js";
import { count, figure, json, provenance, shortId, size, when } from "../format.js";
import { position } from "../numbers.js";
import { plot } from "../plot.js";
import { listing } from "../table.js";
import { downloads } from "../transfer.js";
import { launcher } from "../watch.js";
import { ofOutput, withSample } from "./prediction.js";
import { sensitivity } from "./sensitivity.js";
import { slices } from "./slices.js";

const METHODS = {
  gp: "Gaussian process",
  kernel: "Kernel interpolant",
  trig: "Fourier series",
  dnn: "Neural network",
};
const EXAMPLE = {
  method: "gp",
  design: { generator: "lattice2", n: 128, dimension: 6, seed: 1, transform: "tent" },
  values: { problem: { name: "keister" } },
};

const method = (one) => METHODS[one.method] ?? one.method;

const COLUMNS = [
  ["Surrogate", (one) => link(`surrogates/${one.id}`, shortId(one.id))],
  ["Method", method],
  ["Points", (one) => size(one.n), "number"],
  ["Inputs", (one) => count(one.dimension), "number"],
  ["Outputs", (one) => count(one.outputs), "number"],
  ["Owners", (one) => one.owners?.join(", ")],
  ["Created", (one) => when(one.created_at)],
];

export async function surrogates(signal) {
  const place = h("div.stack");
  const empty = [
    h(
      "p",
      "There are no surrogates yet. Fit one to your own values with the client, the command line or the API, or try a built-in problem.",
    ),
    launcher("Fit an example", "/v1/surrogates", () => EXAMPLE, signal),
  ];
  await listing(place, "/v1/surrogates", { columns: COLUMNS, empty, signal });
  return [heading("Surrogates", "Cheap models of expensive functions."), card(null, place)];
}

function figures(one, output) {
  const own = (value) => ofOutput(one, value, output);
  const variance = own(one.integral?.variance);
  return facts({
    Points: size(one.n),
    "Failed runs": one.missing?.length > 0 && count(one.missing.length),
    Inputs: count(one.dimension),
    Outputs: count(one.outputs),
    Family: [own(one.family)].flat().join(", "),
    "Error at new points": figure(own(one.estimated_error), 3),
    "Expected value": figure(own(one.integral?.mean), 6),
    "Its standard deviation": variance != null && figure(Math.sqrt(variance), 2),
    "Leave-one-out error": figure(own(one.loo?.rmse), 3),
    Terms: count(one.terms),
    Parameters: count(one.parameters),
    "Training error": figure(one.training_error, 3),
    "Generalisation error": figure(one.generalization_error, 3),
    "Tolerance met": one.converged != null && (one.converged ? "yes" : "no"),
  });
}

function losses({ history, tolerance, generalization_error }) {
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
    note("The root mean square error, over all outputs."),
    plot(traces.filter(Boolean), { x: { title: "epoch" }, y: { title: "error", type: "log" }, shape: "low" }),
  );
}

function usage(one) {
  const locate = (format) => ({
    path: url(`/v1/surrogates/${one.id}/export`, { format }),
    file: `${one.id}.${format}`,
  });
  const { request, history, sample, ...result } = one;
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
  const one = await withSample(await get(`/v1/surrogates/${id}`, signal), signal);
  const fields = [
    { name: "output", label: `Output, of ${one.outputs}`, value: "1", when: () => one.outputs > 1 },
  ];
  const { element, place } = live(fields, signal, (values, place, signal) => {
    const output = position(values.output ?? 1, "Output", one.outputs);
    fill(
      place,
      card(
        null,
        figures(one, output),
        one.advice?.map((sentence) => h("p.advice", sentence)),
      ),
      slices(one, output, signal),
      h("div.columns", sensitivity(one, output, signal), one.history ? losses(one) : usage(one)),
      one.history && usage(one),
    );
  });
  const problem = one.request.values?.problem?.name;
  return [
    heading(problem ? `${method(one)} of ${problem}` : method(one), provenance(one)),
    one.outputs > 1 && element,
    place,
  ];
}

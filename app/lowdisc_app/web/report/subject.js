// What a report is about: a surrogate's inputs and outputs by name, and its predictions.

import { post } from "../api.js";
import { described, quantiles, withUnit } from "../distributions.js";
import { figure } from "../format.js";

// The service takes a million JSON values in a request.
const MOST_VALUES = 900_000;
const QUANTILES = 128;

export const METHODS = {
  gp: "Gaussian process",
  kernel: "Kernel interpolant",
  trig: "Fourier series",
  dnn: "Neural network",
};

export const indices = (count) => Array.from({ length: count }, (_, index) => index);

/** The headers of a file's columns, if the list is whole. */
const headers = (columns, count) =>
  columns?.length === count && columns.every((one) => typeof one === "string") ? columns : undefined;

async function namedInputs(inputs, signal) {
  const sorted = await quantiles(inputs, QUANTILES, signal);
  return inputs.map((input, j) => {
    const [below, above] = sorted[j].slice(QUANTILES / 2 - 1);
    return {
      name: input.name,
      label: withUnit(input),
      distribution: described(input),
      range: [sorted[j][0], sorted[j].at(-1)],
      centre: input.values ? below : (below + above) / 2,
      values: input.values?.toSorted((a, b) => a - b),
    };
  });
}

/** Those of a design's measure or, with no design, uniform on the box of the runs. */
function plainInputs({ design, lower, upper, dimension, columns }) {
  const box = design ?? { measure: "uniform", lower, upper };
  const names = headers(!design && columns?.x, dimension);
  return indices(dimension).map((j) => {
    const reach = { chebyshev: 1, normal: 3, brownian: 3 / Math.sqrt(dimension) }[box.measure];
    const range = reach ? [-reach, reach] : [box.lower[j] ?? box.lower[0], box.upper[j] ?? box.upper[0]];
    const name = box.measure === "brownian" ? `path at time ${j + 1}/${dimension}` : `x${j + 1}`;
    const ends = range.map((end) => figure(end, 6)).join(" to ");
    const distribution = {
      uniform: design ? `Uniform from ${ends}` : `Taken as uniform over the runs' range, ${ends}`,
      chebyshev: `Arcsine from ${ends}`,
      normal: "Standard normal",
      brownian: "A standard Brownian motion",
    }[box.measure];
    return { name, label: names?.[j] ?? name, distribution, range, centre: (range[0] + range[1]) / 2 };
  });
}

function outputNames({ columns, outputs }, study) {
  // An object's keys lose their order if they look like numbers.
  if (study)
    return Object.keys(study.outputs).sort((a, b) => study.outputs[a].output - study.outputs[b].output);
  const numbered = outputs === 1 ? ["output"] : indices(outputs).map((k) => `output ${k + 1}`);
  return headers(columns?.outputs, outputs) ?? numbered;
}

/**
 * The `surrogate`, the names of its `outputs`, and its `inputs`. An input has the `name` that Sobol' indices give
 * it, a `label`, its `distribution` in words, the `range` to look at, a `centre`, and perhaps discrete `values`.
 * `study` is a campaign's report, if the surrogate is that report's.
 */
export async function subjectOf(surrogate, study, signal) {
  const inputs = surrogate.inputs ? await namedInputs(surrogate.inputs, signal) : plainInputs(surrogate);
  return { surrogate, study, inputs, outputs: outputNames(surrogate, study) };
}

/** The entry for an output, from 0, of something that the service lists by output only if there are several. */
export const ofOutput = (surrogate, value, output) =>
  surrogate.outputs > 1 && Array.isArray(value) ? value[output] : value;

/** The lists of a prediction at the rows `x`. What is too much for one call takes several. */
export async function predict(surrogate, x, signal) {
  if (x.length * (surrogate.dimension + 1) <= MOST_VALUES) {
    try {
      const body = { x, variance: surrogate.method === "gp" };
      return await post(`/v1/surrogates/${surrogate.id}/predict`, body, signal);
    } catch (error) {
      if (x.length === 1 || error.code !== "prediction_too_large") throw error;
    }
  }
  const first = await predict(surrogate, x.slice(0, x.length >> 1), signal);
  const second = await predict(surrogate, x.slice(x.length >> 1), signal);
  return Object.fromEntries(Object.entries(first).map(([name, list]) => [name, list.concat(second[name])]));
}

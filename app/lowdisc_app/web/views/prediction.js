// Asking a surrogate about points.

import { post } from "../api.js";

// The service takes a million JSON values in a request.
const MOST_VALUES = 900_000;
export const SAMPLES = 128;

/** The distribution of the inputs: the design's or, with no design, uniform on the box of the points. */
export const domain = ({ design, lower, upper, dimension }) =>
  design ?? { measure: "uniform", lower, upper, dimension };

/** The surrogate, with a `sample` of its named inputs' points if it has such inputs. */
export async function withSample(surrogate, signal) {
  const { inputs, correlation } = surrogate;
  if (!inputs) return surrogate;
  const design = { generator: "sobol", n: SAMPLES, seed: 0, inputs, correlation };
  return { ...surrogate, sample: (await post("/v1/points", design, signal)).points };
}

const sorted = (surrogate, j) => surrogate.sample.map((row) => row[j]).sort((a, b) => a - b);

/** What to call input j, from 0, on an axis. */
export function label({ inputs }, j) {
  if (!inputs) return `input ${j + 1}`;
  const { name, unit } = inputs[j];
  return unit ? `${name} (${unit})` : name;
}

/** A typical value of input j: its median, or the middle of its range. */
export const centre = (surrogate, j) =>
  surrogate.sample ? sorted(surrogate, j)[SAMPLES / 2] : range(surrogate, j).reduce((a, b) => (a + b) / 2);

/** The interval to look at for input j, from 0. For an unbounded measure, three standard deviations. */
export function range(surrogate, j) {
  if (surrogate.sample) return [0, -1].map((end) => sorted(surrogate, j).at(end));
  const { measure, lower, upper, dimension } = domain(surrogate);
  if (measure === "uniform") return [lower[j] ?? lower[0], upper[j] ?? upper[0]];
  const reach = { chebyshev: 1, normal: 3, brownian: 3 / Math.sqrt(dimension) }[measure];
  return [-reach, reach];
}

/** The entry for an output, from 1, of something that the service lists by output only if there are several. */
export const ofOutput = (surrogate, value, output) =>
  surrogate.outputs > 1 && Array.isArray(value) ? value[output - 1] : value;

/** The lists of a prediction at the rows `x`, for one output. What is too much for one call takes several. */
export async function predict(surrogate, x, options, output, signal) {
  if (x.length * (surrogate.dimension + 1) <= MOST_VALUES) {
    try {
      const answer = await post(`/v1/surrogates/${surrogate.id}/predict`, { x, ...options }, signal);
      const lists = Object.entries(answer).map(([name, list]) => [
        name,
        list.map((entry) => ofOutput(surrogate, entry, output)),
      ]);
      return Object.fromEntries(lists);
    } catch (error) {
      if (x.length === 1 || error.code !== "prediction_too_large") throw error;
    }
  }
  const first = await predict(surrogate, x.slice(0, x.length >> 1), options, output, signal);
  const second = await predict(surrogate, x.slice(x.length >> 1), options, output, signal);
  return Object.fromEntries(Object.entries(first).map(([name, list]) => [name, list.concat(second[name])]));
}

// The inputs' distributions: their parameters in a user's words, and their quantiles.

import { post } from "./api.js";
import { shortest } from "./format.js";

export const LABELS = {
  lower: "Lower",
  mode: "Mode",
  upper: "Upper",
  mean: "Mean",
  sd: "Standard deviation",
  log_mean: "Mean of the logarithm",
  log_sd: "Standard deviation of the logarithm",
  alpha: "Alpha",
  beta: "Beta",
  shape: "Shape",
  scale: "Scale",
  rate: "Rate",
  location: "Location",
  df: "Degrees of freedom",
  values: "Values",
  probabilities: "Probabilities",
  truncate: "Truncated to",
};

const ENDS = ["lower", "upper"];

/** For each: its name, the parameters that the form needs, and those that it offers. */
export const DISTRIBUTIONS = {
  uniform: ["Uniform", ENDS, []],
  normal: ["Normal", ["mean", "sd"], ENDS],
  lognormal: ["Lognormal", ["mean", "sd"], ENDS],
  loguniform: ["Log-uniform", ENDS, []],
  triangular: ["Triangular", ["lower", "mode", "upper"], []],
  beta: ["Beta", ["alpha", "beta", ...ENDS], []],
  gamma: ["Gamma", ["mean", "sd"], ENDS],
  weibull: ["Weibull", ["shape", "scale"], ENDS],
  gumbel: ["Gumbel", ["mean", "sd"], ENDS],
  exponential: ["Exponential", ["mean"], ENDS],
  student: ["Student's t", ["df", "location", "scale"], []],
  discrete: ["Discrete", ["values"], ["probabilities"]],
};

export const withUnit = ({ name, unit }) => (unit ? `${name} (${unit})` : name);

/** An input's distribution as a phrase. */
export function described(input) {
  const listed = (values) =>
    values
      .slice(0, 12)
      .map((value) => shortest(value, 8))
      .join(", ") + (values.length > 12 ? ", …" : "");
  const parameters = Object.entries(LABELS)
    .filter(([name]) => input[name] != null)
    .map(([name, label]) => `${label.toLowerCase()} ${listed([input[name]].flat())}`);
  return `${DISTRIBUTIONS[input.distribution][0]}: ${parameters.join("; ")}`;
}

/** For each input, its quantiles at the middles of `n` equal steps of probability. `n` is a power of 2. */
export async function quantiles(inputs, n, signal) {
  const design = { generator: "lattice", n, shift: inputs.map(() => 0.5 / n), inputs };
  const { points } = await post("/v1/points", design, signal);
  return inputs.map((_, j) => points.map((row) => row[j]).sort((a, b) => a - b));
}

// Which inputs of a surrogate matter.

import { points } from "../api.js";
import { attempt, card, fill, h, note } from "../dom.js";
import { count } from "../format.js";
import { colour, literal, plot, upTo } from "../plot.js";
import { SAMPLES, domain, ofOutput, predict, range } from "./prediction.js";

const MOST_BARS = 20;

/** Bars for the inputs that are largest in the last of the series, each of which is [name, values, intervals]. */
function bars(series, names, title, explanation) {
  const ranked = series.at(-1)[1];
  const inputs = upTo(ranked.length)
    .sort((i, j) => ranked[j - 1] - ranked[i - 1])
    .slice(0, MOST_BARS)
    .sort((i, j) => i - j);
  const traces = series.map(([name, values, intervals]) => ({
    name,
    type: "bar",
    x: inputs.map((j) => literal(names?.[j - 1]) ?? String(j)),
    y: inputs.map((j) => values[j - 1]),
    error_y: intervals && {
      array: inputs.map((j) => intervals[j - 1][1] - values[j - 1]),
      arrayminus: inputs.map((j) => values[j - 1] - intervals[j - 1][0]),
      color: colour("muted"),
      thickness: 1,
    },
  }));
  return [
    note(
      explanation,
      ranked.length > MOST_BARS && ` These are the ${MOST_BARS} largest of ${ranked.length}.`,
    ),
    plot(traces, { x: { title: "input", type: "category" }, y: { title }, shape: "low" }),
  ];
}

function sobolIndices(surrogate, output) {
  const { sensitivity, outputs } = surrogate;
  // For very many outputs, the service gives one set of indices for them all.
  const pooled = outputs > 1 && !Array.isArray(sensitivity.main[0]);
  const own = (field) => (pooled ? sensitivity[field] : ofOutput(surrogate, sensitivity[field], output));
  const series = ["main", "total"].map((name) => [name, own(name), own(`${name}_interval`)]);
  return bars(series, sensitivity.names, "share of the variance", [
    "Sobol' indices: each input alone, and with all its interactions.",
    own("total_interval") && " The whiskers are 95% intervals.",
    pooled && ` They are shares of the summed variance of all ${count(outputs)} outputs.`,
  ]);
}

/** Points from the distribution of inputs that have no names. */
async function samplePoints(surrogate, ranges, signal) {
  const { measure, construction, dimension } = domain(surrogate);
  const numbers = await points(
    { generator: "sobol", n: SAMPLES, dimension, seed: 0, measure, construction },
    signal,
  );
  const place = (value, [low, high]) => (measure === "uniform" ? low + (high - low) * value : value);
  return upTo(SAMPLES).map((row) =>
    ranges.map((ends, j) => place(numbers[(row - 1) * dimension + j], ends)),
  );
}

async function slopes(surrogate, output, signal) {
  const ranges = upTo(surrogate.dimension).map((j) => range(surrogate, j - 1));
  const x = surrogate.sample ?? (await samplePoints(surrogate, ranges, signal));
  const { gradient } = await predict(surrogate, x, { gradient: true }, output, signal);
  const sizes = ranges.map(
    ([low, high], j) => ((high - low) * Math.hypot(...gradient.map((row) => row[j]))) / Math.sqrt(SAMPLES),
  );
  return bars(
    [[undefined, sizes]],
    surrogate.inputs?.map(({ name }) => name),
    "slope × range",
    `Each input's root mean square slope at ${SAMPLES} points, times its range.`,
  );
}

export function sensitivity(surrogate, output, signal) {
  const place = h("div.stack");
  attempt(place, async () =>
    fill(place, await (surrogate.sensitivity ? sobolIndices : slopes)(surrogate, output, signal)),
  );
  return card("Sensitivity", place);
}

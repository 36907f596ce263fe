// A surrogate along one input at a time, with the others held fixed.

import { chart } from "../chart.js";
import { h, note } from "../dom.js";
import { figure } from "../format.js";
import { part } from "./figures.js";
import { ranked } from "./indices.js";
import { indices, ofOutput, predict } from "./subject.js";

const STEPS = 48;
const USUAL_SLICES = 8;

/** The inputs of the largest Sobol' indices, or else the first. */
export function usualInputs({ inputs }, sensitivity) {
  const entries = sensitivity ? ranked(sensitivity).map((j) => sensitivity.names[j]) : [];
  const places = new Map(inputs.map(({ name }, j) => [name, j]));
  const largest = entries.flatMap(
    (entry) => places.get(entry) ?? entry.split(" + ").map((name) => places.get(name)),
  );
  const order = new Set([...largest.filter((j) => j !== undefined), ...inputs.keys()]);
  return [...order].slice(0, USUAL_SLICES);
}

/** A function from an input's place to all outputs' predictions along it, through `point`. Each is asked for once. */
export function slicer({ surrogate, inputs }, point, signal) {
  const known = new Map();
  async function slice(j) {
    const [low, high] = inputs[j].range;
    const steps = indices(STEPS + 1).map((step) => low + ((high - low) * step) / STEPS);
    const values = inputs[j].values;
    const along = values?.filter((_, i) => i % Math.ceil(values.length / STEPS) === 0) ?? steps;
    const x = along.map((value) => point.with(j, value));
    return { input: inputs[j], held: point[j], along, ...(await predict(surrogate, x, signal)) };
  }
  return (j) => (known.has(j) ? known : known.set(j, slice(j))).get(j);
}

function panel(name, { input, along, mean, lower, upper }, heights) {
  const [bottom, top] = heights;
  const seen = (height) => Math.min(Math.max(height, bottom), top);
  const line = (values) => along.map((value, i) => [value, seen(values[i])]);
  const axes = {
    x: { title: input.label, values: along },
    y: { values: heights },
    shape: "small",
    label: `${name} along ${input.label}: from ${figure(mean[0])} to ${figure(mean.at(-1))}`,
  };
  return chart(axes, (pen) =>
    input.values
      ? along.map((value, i) => [
          lower && pen.stem(value, seen(lower[i]), seen(upper[i]), "band"),
          pen.dot(value, mean[i]),
        ])
      : [lower && pen.area([...line(lower), ...line(upper).reverse()]), pen.line(line(mean))],
  );
}

/** `found` are the `slicer`'s, and `central` says whether they go through the inputs' medians. */
export function slices({ surrogate, outputs }, output, found, central) {
  const own = (list) => list?.map((entry) => ofOutput(surrogate, entry, output));
  const curves = found.map((one) => ({
    ...one,
    mean: own(one.mean),
    lower: own(one.lower),
    upper: own(one.upper),
  }));
  const span = (values) => [Math.min(...values), Math.max(...values)];
  const [low, high] = span(curves.flatMap(({ mean }) => mean));
  const [bottom, top] = span(curves.flatMap(({ mean, lower = mean, upper = mean }) => [...lower, ...upper]));
  // A band that fans out in a tail would flatten every curve, so it is cut off.
  const reach = Math.max(high - low, (top - bottom) / 10);
  const heights = [Math.max(bottom, low - reach), Math.min(top, high + reach)];
  const held = found.map(({ input, held }) => `${input.label} at ${figure(held)}`).join(", ");
  const name = outputs[output];
  const dependent = surrogate.correlation || surrogate.design?.measure === "brownian";
  return part(
    "Slices",
    h(
      "div.slices",
      curves.map((curve) => panel(name, curve, heights)),
    ),
    note(
      `The predicted ${name} along one input, with the others held at ${central ? "their medians" : "the point given"}: ${held}. `,
      surrogate.method === "gp" ? "The band is the fit's own 95% interval." : "This method has no intervals.",
      dependent && " Some inputs are correlated, so a slice passes through combinations that seldom occur.",
      found.length < surrogate.dimension && ` These are ${found.length} of ${surrogate.dimension} inputs.`,
    ),
  );
}

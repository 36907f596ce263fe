// A surrogate along one input at a time, with the others held fixed.

import { card, fill, h, note } from "../dom.js";
import { live } from "../form.js";
import { numbers, positions } from "../numbers.js";
import { colour, plot, upTo } from "../plot.js";
import { centre, label, predict, range } from "./prediction.js";

const STEPS = 80;
const MOST_SLICES = 12;

function anchor(surrogate, text) {
  const { dimension } = surrogate;
  if (!text) return upTo(dimension).map((j) => centre(surrogate, j - 1));
  const given = numbers(text, "Through the point");
  if (given.length === 1) return Array(dimension).fill(given[0]);
  if (given.length !== dimension)
    throw new Error(`Through the point: give one number for all inputs, or ${dimension}`);
  return given;
}

function traces({ along, mean, lower, upper }) {
  const edge = { x: along, mode: "lines", line: { width: 0, color: colour("accent") } };
  const band = lower
    ? [
        { ...edge, y: lower },
        { ...edge, y: upper, fill: "tonexty", fillcolor: `${colour("accent")}38` },
      ]
    : [];
  return [...band, { x: along, y: mean, mode: "lines", line: { width: 2, color: colour("accent") } }];
}

async function draw(surrogate, output, values, place, signal) {
  const inputs = positions(values.inputs, "Inputs", surrogate.dimension);
  if (inputs.length > MOST_SLICES) throw new Error(`Inputs: choose up to ${MOST_SLICES}`);
  const point = anchor(surrogate, values.through);
  const options = values.confidence ? { variance: true, confidence: Number(values.confidence) } : {};
  const slices = [];
  for (const j of inputs) {
    const [low, high] = range(surrogate, j - 1);
    const along =
      surrogate.inputs?.[j - 1].values?.toSorted((a, b) => a - b) ??
      upTo(STEPS + 1).map((step) => low + ((high - low) * (step - 1)) / STEPS);
    slices.push({
      j,
      along,
      ...(await predict(
        surrogate,
        along.map((value) => point.with(j - 1, value)),
        options,
        output,
        signal,
      )),
    });
  }
  const heights = slices.flatMap(({ mean, lower = [], upper = [] }) => [...mean, ...lower, ...upper]);
  const [bottom, top] = [Math.min(...heights), Math.max(...heights)];
  const margin = (top - bottom || Math.abs(top) || 1) / 20;
  const panel = (slice) =>
    plot(traces(slice), {
      x: { title: label(surrogate, slice.j - 1) },
      y: { range: [bottom - margin, top + margin] },
      shape: "small",
      hovermode: "x",
    });
  const legend = options.variance
    ? `The mean and its ${100 * options.confidence}% interval`
    : "Only a Gaussian process has intervals. This is the prediction";
  fill(
    place,
    h("div.multiples", slices.map(panel)),
    note(`${legend}, on one scale, with the other inputs fixed. Drag to zoom in.`),
  );
}

export function slices(surrogate, output, signal) {
  const levels = { 0.5: "50%", 0.9: "90%", 0.95: "95%", 0.99: "99%" };
  const fields = [
    { name: "inputs", label: "Inputs", value: upTo(Math.min(4, surrogate.dimension)).join(", ") },
    {
      name: "through",
      label: "Through the point",
      placeholder: "The centre, or one number, or a list",
      wide: true,
    },
    {
      name: "confidence",
      label: "Interval",
      value: "0.95",
      options: levels,
      when: () => surrogate.method === "gp",
    },
  ];
  const { element, place } = live(fields, signal, (...view) => draw(surrogate, output, ...view));
  return card("Slices", element, place);
}

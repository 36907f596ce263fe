// Two coordinates of a point set.

import { get, points } from "../api.js";
import { action, fill, h, note } from "../dom.js";
import { count, size } from "../format.js";
import { position } from "../numbers.js";
import { plot, upTo } from "../plot.js";
import { BUILT_IN } from "./design.js";
import { latticePattern, netPattern, thinned } from "./patterns.js";

export const MOST_POINTS = 4096;
const MOST_NUMBERS = 1 << 22;
const BUILT_IN_KINDS = { lattice: "lattice", lattice2: "lattice", sobol: "digital_net" };

export const axisFields = (dimension) => [
  { name: "across", label: "Coordinate across", value: "1" },
  { name: "up", label: "Coordinate up", value: String(Math.min(2, dimension)) },
];

/** The two coordinates that the `axisFields` name. */
export const axes = (values, dimension) =>
  ["across", "up"].map((name) => position(values[name], `Coordinate ${name}`, dimension));

/** Some rows of a design, as points [x, y]. Only Faure's first coordinates depend on how many follow. */
async function rows(design, pair, wanted, signal) {
  const dimension = design.generator === "faure" ? Number(design.dimension) : Math.max(...pair);
  const count = Math.min(wanted, 2 ** Math.floor(Math.log2(MOST_NUMBERS / dimension)));
  const [lower, upper] = [design.lower, design.upper].map((bounds) => bounds?.slice(0, dimension));
  const numbers = await points({ ...design, lower, upper, dimension, count, replications: null }, signal);
  return Array.from({ length: count }, (_, row) => pair.map((j) => numbers[row * dimension + j - 1]));
}

/** The pattern of a lattice or a net in base 2. */
async function patternOf(kind, { generator, n, interlacing }, pair, signal) {
  const row = async (start, order) =>
    (await rows({ generator, n, interlacing, start, order }, pair, 1, signal))[0];
  if (kind === "lattice") return latticePattern(n, await row(1, "linear"));
  return netPattern(await Promise.all(upTo(n.toString(2).length - 1).map((k) => row(1n << BigInt(k - 1)))));
}

/** A plot of points. With a `width`, of the square of that width at the origin. */
function scatter(points, pair, shape, width) {
  const marker = { size: Math.max(2.5, Math.min(9, 115 / Math.sqrt(points.length))) };
  const [x, y] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const square = width && { range: [-0.02 * width, 1.02 * width], dtick: width / 4, tickformat: ".3~g" };
  const frame = { showgrid: false, mirror: true, constrain: "domain", ...square };
  return plot([{ x, y, mode: "markers", marker, hovertemplate: "%{x:.6g}, %{y:.6g}" }], {
    x: { title: `coordinate ${pair[0]}`, ...frame },
    y: { title: `coordinate ${pair[1]}`, scaleanchor: width ? "x" : undefined, ...frame },
    shape,
  });
}

/** Fills `place` with the plot of a `pair` of coordinates. Of a large set, `close` shows a corner first. */
export async function project(place, stated, pair, signal, { shape, close = false }) {
  const design = { ...stated, n: BigInt(stated.n) };
  const { generator, n } = design;
  await points({ ...design, count: 1, replications: design.replications && 1 }, signal); // The service checks all of its dimensions.
  const first = await rows(design, pair, Math.min(Number(n), MOST_POINTS), signal);
  const inCube = !(design.measure || design.lower || design.upper);
  const start = () => [
    scatter(first, pair, shape, inCube && 1),
    first.length < n &&
      note(`The first ${count(first.length)} of ${size(n)} points, which can be less even than all.`),
  ];
  if (first.length >= n) return fill(place, start());

  const builtIn = Object.hasOwn(BUILT_IN, generator);
  const kind = builtIn ? BUILT_IN_KINDS[generator] : (await get(`/v1/generators/${generator}`, signal)).kind;
  if (!kind || kind === "prime_net") return fill(place, start());

  // Only in these are the first rows spread like the whole. In the others they may all lie in a strip.
  const startsEvenly = builtIn || (kind === "lattice" && !(n & (n - 1n)));
  const plain =
    (design.seed != null || design.transform || !inCube) &&
    " They are shown in the unit square, not randomised or transformed.";
  const messages = h("div.stack");
  const [view, toggle] = [h("div.stack"), action("", messages, () => show(!close))];
  let pattern;
  async function show(closely) {
    if (closely || !startsEvenly) pattern ??= await patternOf(kind, design, pair, signal);
    close = closely;
    fill(toggle, close ? "Show the whole square" : "Show a corner with all its points");
    fill(messages);
    if (close) {
      const { width, points } = pattern.corner(MOST_POINTS);
      const text = `The set has ${size(n)} points, and every one in this corner is shown. The rest of the square has the same pattern.`;
      fill(view, scatter(points, pair, shape, width), note(text, plain));
    } else if (startsEvenly) fill(view, start());
    else {
      const text = `${count(MOST_POINTS)} of the ${size(n)} points, picked at random, so they look less even than all.`;
      fill(
        view,
        scatter(thinned(pattern, n, Math.min(Number(n), MOST_POINTS)), pair, shape, 1),
        note(text, plain),
      );
    }
  }
  await show(close);
  fill(place, view, h("div.row", toggle), messages);
}

// Two coordinates of a point set.

import { points } from "../api.js";
import { fill, note } from "../dom.js";
import { count, size } from "../format.js";
import { position } from "../numbers.js";
import { plot } from "../plot.js";

export const MOST_POINTS = 4096;
const MOST_NUMBERS = 1 << 22;

export const axisFields = (dimension) => [
  { name: "across", label: "Coordinate across", value: "1" },
  { name: "up", label: "Coordinate up", value: String(Math.min(2, dimension)) },
];

/** Fills `place` with the plot. The design has `n` and `dimension`; `values` has the `axisFields`. */
export async function project(place, design, values, signal, shape) {
  const axes = ["across", "up"].map((name) => position(values[name], `Coordinate ${name}`, design.dimension));
  const dimension = Math.max(...axes);
  const rows = Math.min(Number(design.n), MOST_POINTS, 2 ** Math.floor(Math.log2(MOST_NUMBERS / dimension)));
  const numbers = await points({ ...design, dimension, count: rows }, signal);
  const [x, y] = axes.map((j) => Array.from({ length: rows }, (_, row) => numbers[row * dimension + j - 1]));
  const marker = { size: Math.max(2.5, Math.min(9, 115 / Math.sqrt(rows))) };
  const frame = {
    showgrid: false,
    mirror: true,
    constrain: "domain",
    ...(!design.measure && { range: [-0.02, 1.02], dtick: 0.25 }),
  };
  fill(
    place,
    plot([{ x, y, mode: "markers", marker, hovertemplate: "row %{pointNumber}: %{x:.6f}, %{y:.6f}" }], {
      x: { title: `coordinate ${axes[0]}`, ...frame },
      y: { title: `coordinate ${axes[1]}`, scaleanchor: "x", ...frame },
      shape,
    }),
    rows < design.n &&
      note(
        `The first ${count(rows)} of ${size(BigInt(design.n))} points, which can be less even than the whole set.`,
      ),
  );
}

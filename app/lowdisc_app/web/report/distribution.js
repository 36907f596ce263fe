// An output's distribution: its histogram, and a table of its quantiles and probabilities.

import { chart } from "../chart.js";
import { h, note, prose } from "../dom.js";
import { figure, shortest, withInterval } from "../format.js";
import { table } from "../table.js";
import { part, percent, probability, warning } from "./figures.js";
import { GOOD, unexplained } from "./fit.js";

const level = (value) => `${shortest(100 * value)}%`;

function histogram(name, { histogram: { edges, probabilities }, quantiles, exceedance }, observed) {
  const heights = probabilities.map(({ estimate }) => 100 * estimate);
  const top = Math.max(...heights);
  // A level far away would squeeze the histogram into a line. The table has it all the same.
  const reach = edges.at(-1) - edges[0];
  const near = (value) => value >= edges[0] - reach && value <= edges.at(-1) + reach;
  const rules = [
    ...quantiles.map((one) => [one.estimate, level(one.probability), "quantile"]),
    ...exceedance.map((one) => [one.threshold, shortest(one.threshold), "threshold"]),
  ]
    .filter(([value]) => near(value))
    .sort(([a], [b]) => a - b);
  const axes = {
    x: { title: name, values: [...edges, ...observed, ...rules.map(([value]) => value)] },
    y: { title: "probability, %", values: [-0.05 * top, 1.3 * top] },
    shape: "low",
    label: `Histogram of ${name}, from ${figure(edges[0])} to ${figure(edges.at(-1))}`,
  };
  const corners = heights.flatMap((height, i) =>
    [
      [i, 0],
      [i, height],
      [i + 1, height],
      [i + 1, 0],
    ].map(([edge, y]) => [edges[edge], y]),
  );
  return chart(axes, (pen) => [
    pen.area(corners, "bins"),
    observed.map((value) => pen.stem(value, -0.07 * top, -0.02 * top, "run")),
    rules.map(([value, text, style], i) => pen.rule(value, text, i % 3, style)),
  ]);
}

function rows(name, { mean, sd, quantiles, exceedance, non_exceedance }) {
  return [
    ["Mean", ...withInterval(mean)],
    ["Standard deviation", ...withInterval(sd)],
    ...quantiles.map((one) => [`${level(one.probability)} quantile`, ...withInterval(one)]),
    ...exceedance.flatMap((above, i) => {
      const [below, threshold] = [non_exceedance[i], shortest(above.threshold)];
      return [
        [`P(${name} > ${threshold})`, ...withInterval(above, { show: probability })],
        ...(below.estimate < 0.5
          ? [[`P(${name} ≤ ${threshold})`, ...withInterval(below, { show: probability })]]
          : []),
      ];
    }),
  ];
}

/** `summary` is the output's, and `check` its validation. */
export function distribution(name, summary, confidence, check) {
  const { grade, observed } = check;
  const columns = [
    ["Figure", ([label]) => label, "text"],
    ["Estimate", ([, estimate]) => h("strong", estimate), "number"],
    [`${level(confidence)} interval`, ([, , interval]) => interval, "number"],
  ];
  const doubtful = ["rough", "poor"].includes(grade) && unexplained(check)[1] > 1 - GOOD;
  return part(
    "Distribution",
    doubtful &&
      warning(
        `This is the surrogate's distribution, and up to ${percent(unexplained(check)[1])} of the variance is unexplained. ` +
          "The true one may be wider, with likelier extremes, than even the intervals allow.",
      ),
    h(
      "div.pair",
      h(
        "div.stack.tight",
        histogram(name, summary, observed),
        note(
          "Dashed lines are quantiles",
          summary.exceedance.length > 0 && ", and solid ones thresholds",
          observed.length > 0 ? ". The ticks below the bars are held-out runs." : ".",
        ),
      ),
      h(
        "div.stack.tight",
        table(columns, rows(name, summary)),
        summary.notes.map((text) => note(prose(text))),
      ),
    ),
  );
}

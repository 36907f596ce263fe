// Which inputs matter: Sobol' indices as a table with bars.

import { h, note } from "../dom.js";
import { count } from "../format.js";
import { part, percent } from "./figures.js";
import { unexplained } from "./fit.js";
import { indices } from "./subject.js";

const MOST_ROWS = 20;

/** A strip from one share to another. */
function strip(style, from, to) {
  const element = h(`span.${style}`);
  const [left, width] = [from, to - from].map((share) => `${(100 * Math.min(share, 1)).toFixed(1)}%`);
  Object.assign(element.style, { left, width });
  return element;
}

const share = (estimate, ends) =>
  h("td.number", percent(estimate, 1), h("small", ends.map((end) => percent(end, 1)).join(" to ")));

/** The entries of the indices, the largest first. */
export const ranked = ({ total, total_interval: ends }) =>
  indices(total.length).sort((i, j) => total[j] - total[i] || ends[j][1] - ends[i][1]);

/** What the reader must know of what the entries are. */
function caveats({ surrogate }, { names }) {
  return [
    surrogate.design?.measure === "brownian" &&
      " The inputs are a Brownian path, whose values are not independent. So these are the shares of the " +
        "independent normal numbers that drive the path, and not of its values.",
    names.length < surrogate.dimension && " Correlated inputs cannot be told apart, and share a row.",
  ];
}

export function sobolIndices(subject, check) {
  const { sensitivity } = check;
  if (!sensitivity) return undefined;
  const { names, main, total, main_interval, total_interval } = sensitivity;
  const labels = new Map(subject.inputs.map(({ name, label }) => [name, label]));
  const order = ranked(sensitivity);
  const rows = order.slice(0, MOST_ROWS).map((j) => {
    const bars = [
      strip("total", 0, total[j]),
      strip("main", 0, main[j]),
      strip("interval", ...total_interval[j]),
    ];
    return h(
      "tr",
      h("th", { scope: "row" }, labels.get(names[j]) ?? names[j]),
      h("td.bars", h("div", bars)),
      share(main[j], main_interval[j]),
      share(total[j], total_interval[j]),
    );
  });
  const [missed, most] = unexplained(check) ?? [];
  const rest =
    most >= 0.005 &&
    h(
      "tr.unexplained",
      h("th", { scope: "row" }, "Unexplained"),
      h("td.bars", h("div", strip("missed", 0, missed), most > missed && strip("interval", missed, most))),
      h("td"),
      h("td.number", percent(missed, 1), most > missed && h("small", `or up to ${percent(most, 1)}`)),
    );
  const driven = subject.surrogate.design?.measure === "brownian";
  const head = h(
    "tr",
    h("th", { scope: "col" }, driven ? "Driver of the path" : "Input"),
    h("td"),
    h("th.number", { scope: "col" }, h("i.main"), "Alone"),
    h("th.number", { scope: "col" }, h("i.total"), "In all"),
  );
  return part(
    "What matters",
    h("table.indices", h("thead", head), h("tbody", rest, rows)),
    note(
      "Sobol' indices with 95% intervals: the share of the variance that each causes alone, and in all, with its interactions.",
      rest && " What is unexplained may be noise, or belong to any row, also to one that shows 0.",
      caveats(subject, sensitivity),
      order.length > MOST_ROWS &&
        ` Each of the other ${count(order.length - MOST_ROWS)} has at most about ${percent(total[order[MOST_ROWS]])}.`,
    ),
  );
}

// Small charts as plain SVG. Unlike those of plot.js they need no script once made, so a saved report keeps them.
// Places are percentages, so a chart takes any width without stretching its text.

import { h } from "./dom.js";
import { shortest } from "./format.js";

const MARGIN = 0.03;
// So many fit side by side in the narrowest chart.
const LETTERS_ACROSS = 28;

function svg(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** From a value to its place, from 0 to 100, with a margin around `values`; and round ticks for so many letters. */
function scale(values, room) {
  const [least, greatest] = [Math.min(...values), Math.max(...values)];
  const flat = greatest - least <= 1e-12 * Math.abs(least);
  const margin = flat ? Math.abs(least) / 10 || 1 : MARGIN * (greatest - least);
  const [low, high] = [least - margin, greatest + margin];
  const ticksOf = (most) => {
    const power = 10 ** Math.floor(Math.log10((high - low) / most));
    const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most);
    const first = Math.ceil(low / step);
    const multiples = Array.from(
      { length: Math.floor(high / step) - first + 1 },
      (_, i) => (first + i) * step,
    );
    return multiples.map((value) => [value, shortest(value, 14)]);
  };
  const choices = [6, 5, 4, 3].map(ticksOf).filter((ticks) => ticks.length > 1);
  const fits = (ticks) => ticks.reduce((sum, [, text]) => sum + text.length + 2, 0) <= room;
  const fewest = choices.at(-1);
  const thinned = [2, 3].map((every) => fewest.filter((_, i) => i % every === 0));
  const ticks = [...choices, ...thinned].find(fits) ?? [fewest[0], fewest.at(-1)];
  return { ticks, at: (value) => Number(((100 * (value - low)) / (high - low)).toFixed(1)) };
}

/** What a chart can show, at values of its axes. `style` is a class in report.css. */
function pen(across, up) {
  const [x, y] = [(value) => `${across(value)}%`, (value) => `${up(value)}%`];
  const stretched = (style, points, end = "") =>
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg(`path.${style}`, { d: `M${points.map(([a, b]) => `${across(a)} ${up(b)}`).join(" ")}${end}` }),
    );
  return {
    line: (points, style = "curve") => stretched(style, points),
    area: (points, style = "area") => stretched(style, points, "Z"),
    dot: (a, b) => svg("circle", { cx: x(a), cy: y(b), r: 3 }),
    stem: (a, from, to, style = "curve") =>
      svg(`line.${style}`, { x1: x(a), x2: x(a), y1: y(from), y2: y(to) }),
    /** A vertical line across the chart, with a text beside it, so many lines from the top. */
    rule(a, text, line, style) {
      const side = across(a) > 70 ? { dx: -4, "text-anchor": "end" } : { dx: 4 };
      return svg(
        `g.${style}`,
        {},
        svg("line", { x1: x(a), x2: x(a), y1: 0, y2: "100%" }),
        svg("text", { x: x(a), y: 13 + 14 * line, ...side }, text),
      );
    },
  };
}

/**
 * `x` and `y` have the `values` to be seen, and may have a `title`. With `y.bare` there are no ticks upwards.
 * `draw(pen)` gives the marks, `shape` is a height in report.css, and `label` says it all to a screen reader.
 */
export function chart({ x, y, shape, label }, draw) {
  const [across, up] = [scale(x.values, LETTERS_ACROSS), scale(y.values, Infinity)];
  const down = (value) => Number((100 - up.at(value)).toFixed(1));
  const heights = y.bare ? [] : up.ticks;
  const grid = [
    across.ticks.map(([value, text]) => {
      const at = `${across.at(value)}%`;
      return [
        svg("line", { x1: at, x2: at, y1: 0, y2: "100%" }),
        svg("text", { x: at, y: "100%", dy: 15, "text-anchor": "middle" }, text),
      ];
    }),
    heights.map(([value, text]) => {
      const at = `${down(value)}%`;
      return [
        svg("line", { x1: 0, x2: "100%", y1: at, y2: at }),
        svg("text", { x: -6, y: at, dy: 4, "text-anchor": "end" }, text),
      ];
    }),
  ];
  const picture = svg(
    "svg",
    { role: "img", "aria-label": label },
    svg("g.grid", {}, grid),
    draw(pen(across.at, down)),
  );
  const element = h(
    `div.chart.${shape}`,
    y.title && h("p", y.title),
    picture,
    x.title && h("p.across", x.title),
  );
  element.style.setProperty("--ticks", `${Math.max(1, ...heights.map(([, text]) => text.length + 1))}ch`);
  return element;
}

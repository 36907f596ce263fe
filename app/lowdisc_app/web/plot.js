// Plots in the page's colours. Plotly is large, so it loads with the first one.

import { outage } from "./api.js";
import { h, load } from "./dom.js";

const PALETTE = ["#e07b1a", "#1f9d72", "#c8459b", "#8064d8", "#1aa3c4", "#d1483f", "#8a9420"];
// Plotly would otherwise offer to upload the data to its makers' site.
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
};

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x"];

/** At least `count` colours, no two alike. Past the palette, hues step by the golden angle. */
function colours(count) {
  const first = [colour("accent"), ...PALETTE];
  const further = upTo(count - first.length).map(
    (k) => `hsl(${Math.round(137.5 * k + 215) % 360}, 55%, ${k % 2 ? 36 : 62}%)`,
  );
  return [...first, ...further];
}

/** One of several curves, which its markers tell apart as well as its colour. */
export const curve = (trace, index) => ({
  mode: "lines+markers",
  marker: { symbol: SYMBOLS[index % SYMBOLS.length], size: 7 },
  ...trace,
});

let loading;

function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = undefined;
      reject(outage());
    };
    document.head.append(
      h("script", { src: "/static/plotly.min.js", onload: () => resolve(window.Plotly), onerror }),
    );
  });
  return loading;
}

// A plot listens to the window, which would keep it and its data alive after it has left the page.
const drawn = new Set();
new MutationObserver(() => {
  for (const element of drawn)
    if (!element.isConnected && drawn.delete(element)) window.Plotly.purge(element);
}).observe(document.body, { childList: true, subtree: true });

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// Plotly reads a few HTML tags in labels, links among them.
const literal = (text) => text?.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Over two decades, labels between the powers of 10 would crowd each other. */
function logTicks(values) {
  const logs = values
    .filter((value) => value > 0)
    .map(Math.log10)
    .sort((a, b) => a - b);
  const decades = logs.at(-1) - logs[0];
  return decades > 2 ? { dtick: Math.ceil(decades / 10) } : decades > 0.8 && { dtick: "D2" };
}

function axis({ title, ...more }, values) {
  const line = colour("line");
  const frame = { gridcolor: line, linecolor: line, showline: true, zeroline: false, automargin: true };
  const logarithmic = more.type === "log" && {
    minorloglabels: "complete",
    hoverformat: ".4~g",
    ...(!more.tickvals && logTicks(values)),
  };
  return {
    title: { text: literal(title), standoff: 8 },
    exponentformat: "power",
    ...frame,
    ...logarithmic,
    ...more,
  };
}

/** An element that shows the traces, once it is in the page. `x` and `y` are axes, each with a `title`; `shape` is a height in parts.css. */
export function plot(traces, { x, y, shape, ...more }) {
  const element = h(`div.plot.${shape}`, {
    role: "figure",
    ariaLabel: `${y.title ?? "value"} against ${x.title}`,
  });
  const layout = {
    xaxis: axis(
      x,
      traces.flatMap((trace) => trace.x),
    ),
    yaxis: axis(
      y,
      traces.flatMap((trace) => trace.y),
    ),
    margin: { l: 8, r: 12, t: 8, b: 8 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    colorway: colours(traces.length),
    showlegend: traces.some((trace) => trace.name),
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    ...more,
  };
  load(element, async () => {
    const library = await plotly();
    await new Promise((resolve) => setTimeout(resolve));
    if (!element.isConnected) return;
    drawn.add(element);
    await library.newPlot(
      element,
      traces.map((trace) => ({ ...trace, name: literal(trace.name) ?? "" })),
      layout,
      CONFIG,
    );
  });
  return element;
}

/** 1, 2, …, count. */
export const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

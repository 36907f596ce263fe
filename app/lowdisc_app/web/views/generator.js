// One generator: its error by dimension, its projections and its files.

import { get, url } from "../api.js";
import { card, facts, folded, h, heading, note } from "../dom.js";
import { live } from "../form.js";
import { count, figure, json, provenance, shortId, size, sizes, title, words } from "../format.js";
import { naming, removal } from "../names.js";
import { plot, upTo } from "../plot.js";
import { downloads } from "../transfer.js";
import { axes, axisFields, MOST_POINTS, project } from "./projection.js";

const USUAL_MOST = 1 << 20;

export const BY_DIMENSION = {
  title: "dimension",
  type: "log",
  tickvals: [1, 10, 100, 1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]),
};

function errors({ criterion_by_dimension: y }) {
  if (!y)
    return card(
      "Error by dimension",
      h("p.empty", "Only a constructed generator has weights, and so an error."),
    );
  const trace = { x: upTo(y.length), y, mode: y.length > 50 ? "lines" : "lines+markers" };
  return card(
    "Error by dimension",
    note(
      "The criterion that the construction minimised, for the first 1, 2, … coordinates. Where it levels off, further coordinates cost little.",
    ),
    plot([trace], {
      x: BY_DIMENSION,
      y: { title: "criterion", type: y.includes(0) ? "linear" : "log" },
      shape: "large",
    }),
  );
}

function levels({ loss_by_level: losses }) {
  const trace = {
    x: Object.keys(losses).map((n) => size(Number(n))),
    y: Object.values(losses),
    mode: "lines+markers",
  };
  return card(
    "Price of embedding",
    note("The error at each n, over that of a vector constructed for that n alone."),
    plot([trace], { x: { title: "points", type: "category" }, y: { title: "ratio" }, shape: "small" }),
  );
}

function projection({ id, n, n_min, dimension }, signal) {
  const served = n_min
    ? upTo(13)
        .map((level) => 2 ** (level - 1))
        .filter((m) => m >= n_min && m <= Math.min(Number(n), MOST_POINTS))
    : [];
  const choices = served.length ? served : [n_min ?? n];
  const options = Object.fromEntries(choices.map((m) => [m, size(m)]));
  const fields = [
    ...axisFields(dimension),
    { name: "n", label: "Points", value: String(choices.findLast((m) => m <= 1024) ?? choices[0]), options },
  ];
  const draw = (values, place, signal) =>
    project(place, { generator: id, n: values.n, dimension }, axes(values, dimension), signal, {
      shape: "medium",
    });
  const { element, place } = live(fields, signal, draw);
  return card("Projection", element, place);
}

/** Its own n, unless it was imported with more points than anyone downloads, and serves fewer. */
function usualSize({ n, n_min, origin }) {
  return origin !== "constructed" && n_min && n_min <= USUAL_MOST && n > USUAL_MOST ? USUAL_MOST : n;
}

export async function generator(signal, idOrName) {
  const one = await get(`/v1/generators/${idOrName}`, signal);
  const locate = (format) => ({
    path: url(`/v1/generators/${one.id}`, { format }),
    file: `${one.names[0]?.replace(/\.(txt|json)$/, "") ?? one.id}.${format === "json" ? "json" : "txt"}`,
  });
  const n = usualSize(one);
  const rivals = [one.names[0] ?? shortId(one.id), "lattice2", "sobol"].join(", ");
  const figures = facts({
    Kind: words(one.kind),
    Points: sizes(one),
    Dimension: count(one.dimension),
    Interlacing: one.interlacing > 1 && one.interlacing,
    Modulus: one.modulus?.toString(),
    Weights: words(one.request?.weights?.type),
    "Worst-case error": figure(one.error_bound),
    Criterion: figure(one.criterion_value),
    "Bound on the criterion": figure(one.theoretical_bound),
  });
  return [
    heading(
      title(one),
      provenance(one),
      h(
        "a.button",
        { href: url("#/rankings", { generators: rivals, n, dimension: one.dimension }) },
        "Compare",
      ),
      h(
        "a.button.primary",
        { href: url("#/points", { generator: one.id, n, dimension: one.dimension }) },
        "Get points",
      ),
    ),
    card(null, figures),
    h("div.columns", errors(one), projection(one, signal)),
    one.loss_by_level && levels(one),
    h(
      "div.columns.top",
      card(
        "File",
        downloads({ lddata: "LDData", json: "JSON" }, locate),
        one.z && folded("Generating vector", h("pre", one.z.join(", "))),
        one.request && folded("Request", h("pre", json(one.request))),
        one.origin !== "built_in" && removal("generators", one),
      ),
      card("Names", naming("generators", one)),
    ),
  ];
}

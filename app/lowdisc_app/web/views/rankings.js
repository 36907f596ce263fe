// Generators side by side: a form that ranks them, and a ranking with each one's worst projections.

import { caller, get, url } from "../api.js";
import { asForm, card, facts, fill, folded, h, heading, link, load, loader, note, prose } from "../dom.js";
import { form, live } from "../form.js";
import { count, figure, json, provenance, several, shortId, size, words } from "../format.js";
import { removal } from "../names.js";
import { integer } from "../numbers.js";
import { curve, plot, upTo } from "../plot.js";
import { itemLink, list, PROVENANCE, searchable, table } from "../table.js";
import { launcher, outcome } from "../watch.js";
import { BUILT_IN, storedGenerators } from "./design.js";
import { BY_DIMENSION } from "./generator.js";
import { project } from "./projection.js";
import { FORMULAS, ORDERS, WEIGHT_FIELDS, weights } from "./weights.js";

const SHOWN_AT_FIRST = 3;
const MOST_OFFERED = 24;
const WORST = 5;
// Every pair of so many coordinates takes a moment.
const MOST_COORDINATES = 500;

const isBuiltIn = (generator) => Object.hasOwn(BUILT_IN, generator);
const nameOf = ({ generator, names = [] }) =>
  names[0] ?? (isBuiltIn(generator) ? generator : shortId(generator));

const COLUMNS = [
  ["Comparison", (one) => itemLink("rankings", one)],
  ["Points", (one) => size(one.n), "number"],
  ["Dimension", (one) => count(one.dimension), "number"],
  ["Best", (one) => one.best && nameOf({ generator: one.best })],
  ...PROVENANCE,
];

function request(values) {
  const generators = values.generators.split(/[\s,;]+/).filter(Boolean);
  return {
    n: integer(values.n, "Points"),
    dimension: integer(values.dimension, "Dimension"),
    generators: generators.length ? generators : undefined,
    weights: weights(values),
    alpha: integer(values.alpha, "Smoothness α"),
  };
}

export async function rankings(signal) {
  const formula = note();
  const explain = () => fill(formula, FORMULAS[values().type]);
  const { element, values } = form(
    [
      { name: "n", label: "Points", value: "1024" },
      { name: "dimension", label: "Dimension", value: "10" },
      {
        name: "generators",
        api: "generators generator",
        label: "Generators",
        placeholder: "All that have these points",
        hint: "Names or ids, with commas between",
        suggestions: await storedGenerators(signal),
        wide: true,
      },
      { name: "alpha", label: "Smoothness α", options: ORDERS, hint: "Above 1, lattices alone" },
      "Weights",
      ...WEIGHT_FIELDS,
    ],
    explain,
  );
  explain();
  const start = launcher("Compare", "/v1/rankings", () => request(values()), signal);
  const empty = h("p.empty", "There are no comparisons yet.");
  return [
    heading("Compare generators", "Which has the least error for your weights, and where each is weakest."),
    card("New comparison", asForm(element, formula, start)),
    card(null, searchable("/v1/rankings", { columns: COLUMNS, empty }, signal)),
  ];
}

function standings({ ranking, skipped, request: { n, dimension } }) {
  const error = (one) => one.error_bound ?? one.criterion_value;
  const columns = [
    [
      "Generator",
      (one) =>
        isBuiltIn(one.generator) ? one.generator : itemLink("generators", { ...one, id: one.generator }),
    ],
    ["Kind", (one) => words(one.kind)],
    [
      ranking[0]?.error_bound == null ? "Criterion" : "Worst-case error",
      (one) => figure(error(one)),
      "number",
    ],
    ["Times the best", (one) => error(ranking[0]) > 0 && figure(error(one) / error(ranking[0]), 3), "number"],
    ["Repeated coordinates", (one) => count(one.repeated_coordinates), "number"],
    ["Use it", ({ generator }) => link(url("points", { generator, n, dimension }), "Get points")],
  ];
  const reasons = Object.entries(skipped).map(([generator, why]) =>
    note(`${nameOf({ generator })}: `, prose(why)),
  );
  return [
    ranking.length ? list(columns, ranking) : h("p.empty", "No generator has these points."),
    reasons.length > 0 && folded(`${several(reasons.length, "generator")} could not take part`, reasons),
  ];
}

const evaluate = (generator, body, place, signal) =>
  outcome(`/v1/generators/${generator}/evaluate`, body, place, signal);

/** A generator's worst pairs of coordinates, and the projection on the one that is chosen. */
async function worstPairs(
  place,
  { generator, kind },
  { n, dimension, interlacing, weights },
  weighted,
  signal,
) {
  const [criterion, label, meaning] =
    kind === "lattice"
      ? [
          "spectral",
          "Spectral value",
          "The gaps between the lines that hold the points: 1 is the least possible.",
        ]
      : ["t_value", "t-value", "0 is perfect, and each step up allows larger empty boxes."];
  const looked = Math.min(dimension, MOST_COORDINATES);
  const body = {
    n,
    dimension: looked,
    interlacing,
    criterion,
    orders: [2],
    worst: WORST,
    weights: weighted ? weights : undefined,
  };
  const pairs = (await evaluate(generator, body, place, signal)).worst_projections;
  const picture = h("div.stack");
  const buttons = new Map(
    pairs.map((pair) => [pair, h("button", { onclick: () => show(pair) }, pair.coordinates.join(" and "))]),
  );
  const draw = loader(picture, signal);
  function show(chosen) {
    for (const [pair, button] of buttons) button.ariaPressed = String(pair === chosen);
    draw((current) =>
      project(picture, { generator, n, dimension, interlacing }, chosen.coordinates, current, {
        shape: "medium",
        close: true,
      }),
    );
  }
  const columns = [
    ["Coordinates", (pair) => buttons.get(pair)],
    [label, (pair) => figure(pair.value, 3), "number"],
    ["Times its weight", (pair) => figure(pair.weighted_value, 3), "number"],
  ];
  fill(
    place,
    picture,
    table(columns, pairs),
    note(meaning, looked < dimension && ` Only the first ${looked} coordinates count here.`),
  );
  if (pairs.length) show(pairs[0]);
}

async function byDimension(place, chosen, { request: { generators, ...request }, space }, signal) {
  const traces = [];
  for (const [index, one] of chosen.entries()) {
    const y = (await evaluate(one.generator, { ...request, space }, place, signal)).criterion_by_dimension;
    traces.push(
      curve({ name: nameOf(one), x: upTo(y.length), y, ...(y.length > 50 && { mode: "lines" }) }, index),
    );
  }
  const type = traces.some(({ y }) => y.includes(0)) ? "linear" : "log";
  fill(place, plot(traces, { x: BY_DIMENSION, y: { title: "criterion", type }, shape: "low" }));
}

function sideBySide(one, signal) {
  if (caller.role === "read-only")
    return note("Each generator's projections are found by a job, which a read-only key cannot start.");
  const offered = one.ranking.slice(0, MOST_OFFERED);
  const fields = [
    {
      name: "show",
      label: "Side by side",
      several: true,
      value: upTo(Math.min(SHOWN_AT_FIRST, offered.length)).join(","),
      options: Object.fromEntries(offered.map((ranked, index) => [index + 1, nameOf(ranked)])),
    },
    {
      name: "pairs",
      label: "Worst pairs",
      options: { "": "For these weights", any: "Whatever their weight" },
      wide: true,
    },
  ];
  const { element, place } = live(fields, signal, ({ show, pairs }, place, signal) => {
    const chosen = offered.filter((_, index) => show.split(",").includes(String(index + 1)));
    const part = (title, work) => {
      const inner = h("div.stack", h("p.empty", "Loading…"));
      load(inner, () => work(inner));
      return card(title, inner);
    };
    const column = (ranked) =>
      part(nameOf(ranked), (inner) => worstPairs(inner, ranked, one.request, !pairs, signal));
    fill(
      place,
      one.request.dimension > 1 && h("div.columns.thirds", chosen.map(column)),
      chosen.length > 0 && part("Error by dimension", (inner) => byDimension(inner, chosen, one, signal)),
    );
  });
  return [card(null, element), place];
}

export async function ranking(signal, id) {
  const one = await get(`/v1/rankings/${id}`, signal);
  const { n, dimension, weights } = one.request;
  const figures = facts({
    Points: size(n),
    Dimension: count(dimension),
    Weights: words(weights?.type),
    Space: one.space,
  });
  return [
    heading("Generators compared", provenance(one)),
    card(null, figures, standings(one)),
    one.ranking.length > 0 && sideBySide(one, signal),
    card(null, folded("Request", h("pre", json(one.request))), removal("rankings", one)),
  ];
}

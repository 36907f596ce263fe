// Convergence studies: the list, a form for a new one, and the curves of one.

import { get } from "../api.js";
import { card, facts, folded, h, heading, link, note } from "../dom.js";
import { form } from "../form.js";
import { count, duration, figure, json, provenance, shortId, size, when, words } from "../format.js";
import { whole } from "../numbers.js";
import { plot } from "../plot.js";
import { listing, table } from "../table.js";
import { downloads } from "../transfer.js";
import { launcher } from "../watch.js";

const VARIABLES = { n: "points", dimension: "dimension", cells: "cells of the mesh", cost: "cost" };

const COLUMNS = [
  ["Study", (one) => link(`studies/${one.id}`, shortId(one.id))],
  ["Problem", (one) => one.problem],
  ["Owners", (one) => one.owners?.join(", ")],
  ["Created", (one) => when(one.created_at)],
];

const RATES = [
  ["Method", (curve) => curve.label],
  ["Error of", (curve) => words(curve.quantity)],
  ["Rate", (curve) => (curve.rate === null ? "none" : figure(Number(curve.rate.toFixed(2)))), "number"],
  ["Last error", (curve) => figure(curve.error.at(-1), 3), "number"],
  ["Time", (curve) => duration(curve.seconds.reduce((sum, part) => sum + part, 0)), "number"],
];

function newStudy(problems, signal) {
  const { element, values } = form([
    {
      name: "problem",
      label: "Problem",
      value: "algebraic",
      options: Object.fromEntries(problems.map(({ name }) => [name, name])),
    },
    { name: "dimension", label: "Dimension", value: "20" },
    { name: "from", label: "Points, from", value: "2^6" },
    { name: "to", label: "Points, to", value: "2^13" },
    { name: "methods", label: "Methods", value: "monte_carlo, lattice, sobol", wide: true },
  ]);
  const body = () => {
    const { problem, dimension, from, to, methods } = values();
    return {
      problem: { name: problem },
      dimension: Number(whole(dimension, "Dimension")),
      n: { from: Number(whole(from, "Points, from")), to: Number(whole(to, "Points, to")) },
      methods: methods.split(/[\s,]+/).filter(Boolean),
    };
  };
  return card("New study", element, launcher("Run", "/v1/studies", body, signal));
}

export async function studies(signal) {
  const place = h("div.stack");
  await listing(place, "/v1/studies", {
    columns: COLUMNS,
    empty: h("p.empty", "There are no studies yet."),
    signal,
  });
  const { items } = await get("/v1/problems", signal);
  return [
    heading("Studies", "How fast the error of each method falls, on a built-in problem."),
    newStudy(items, signal),
    card(null, place),
  ];
}

function convergence(variable, curves) {
  const traces = curves.map(({ label, x, error }) => ({ name: label, x, y: error, mode: "lines+markers" }));
  const tickvals = [...new Set(curves.flatMap(({ x }) => x))];
  const x = { title: VARIABLES[variable], type: "log", tickvals, ticktext: tickvals.map(size) };
  const rates = h(
    "div.stack",
    table(RATES, curves),
    note("A rate r means an error near c / xʳ, fitted by least squares."),
  );
  return card(
    `Error against ${x.title}`,
    h("div.columns", plot(traces, { x, y: { title: "error", type: "log" }, shape: "medium" }), rates),
  );
}

export async function study(signal, id) {
  const one = await get(`/v1/studies/${id}`, signal);
  const { dimension, replications } = one.request;
  const quadrature = Object.entries(one.split?.quadrature ?? {}).map(([label, error]) => [
    `Quadrature, ${label}`,
    figure(error, 3),
  ]);
  const figures = facts({
    Dimension: dimension.to
      ? `${count(dimension.from)} to ${count(dimension.to)}`
      : [dimension].flat().map(count).join(", "),
    Replications: count(replications),
    "Exact integral": figure(one.exact, 10),
    Truncation: figure(one.split?.truncation, 3),
    "Finite elements": figure(one.split?.finite_elements, 3),
    ...Object.fromEntries(quadrature),
  });
  const locate = (format) => ({
    path: format === "svg" ? one.plot : `/v1/studies/${one.id}`,
    file: `${one.id}.${format}`,
  });
  return [
    heading(`Study of ${one.problem}`, provenance(one)),
    card(null, figures),
    [...Map.groupBy(one.curves, ({ variable }) => variable)].map((group) => convergence(...group)),
    card(
      "File",
      downloads({ svg: "SVG plot", json: "JSON" }, locate),
      folded("Request", h("pre", json(one.request))),
    ),
  ];
}

// Convergence studies: the list, a form for a new one, and the curves of one.

import { get } from "../api.js";
import { asForm, card, facts, folded, h, heading, note } from "../dom.js";
import { form } from "../form.js";
import { count, duration, figure, json, provenance, size, words } from "../format.js";
import { removal } from "../names.js";
import { integer } from "../numbers.js";
import { curve, plot } from "../plot.js";
import { METHODS } from "../report/subject.js";
import { itemLink, PROVENANCE, searchable, table } from "../table.js";
import { downloads } from "../transfer.js";
import { launcher } from "../watch.js";
import { parameters, problemFields } from "./problems.js";

const INTEGRATORS = {
  monte_carlo: "Monte Carlo",
  lattice: "Lattice",
  sobol: "Sobol'",
  polynomial_lattice: "Polynomial lattice",
  bayesian: "Bayesian cubature",
  dense_gp: "Dense Gaussian process",
};

const VARIABLES = { n: "points", dimension: "dimension", cells: "cells of the mesh", cost: "cost" };

const COLUMNS = [
  ["Study", (one) => itemLink("studies", one)],
  ["Problem", (one) => one.problem],
  ["Dimension", (one) => count(one.dimension), "number"],
  ["Methods", (one) => words(one.methods?.join(", ")), "text"],
  ...PROVENANCE,
];

const RATES = [
  ["Method", (curve) => curve.label],
  ["Error of", (curve) => words(curve.quantity)],
  ["Rate", (curve) => (curve.rate === null ? "none" : figure(Number(curve.rate.toFixed(2)))), "number"],
  ["Last error", (curve) => figure(curve.error.at(-1), 3), "number"],
  ["Time", (curve) => duration(curve.seconds.reduce((sum, part) => sum + part, 0)), "number"],
];

async function newStudy(signal) {
  const { fields, problem } = await problemFields("algebraic", "problem", signal);
  const { element, values } = form([
    ...fields,
    { name: "dimension", label: "Dimension", value: "20" },
    { name: "from", label: "Points, from", value: "2^6", api: "n.from from" },
    { name: "to", label: "Points, to", value: "2^13", api: "n.to to" },
    {
      name: "methods",
      label: "Methods for the integral",
      value: "monte_carlo,lattice,sobol",
      options: INTEGRATORS,
      several: true,
    },
    { name: "surrogates", label: "Methods for a surrogate", options: METHODS, several: true },
  ]);
  const body = () => {
    const stated = values();
    const methods = `${stated.methods},${stated.surrogates}`.split(",").filter(Boolean);
    if (!methods.length) throw new Error("Tick at least one method.");
    return {
      problem: problem(stated),
      dimension: integer(stated.dimension, "Dimension"),
      n: { from: integer(stated.from, "Points, from"), to: integer(stated.to, "Points, to") },
      methods,
    };
  };
  return card("New study", asForm(element, launcher("Run", "/v1/studies", body, signal)));
}

export async function studies(signal) {
  const empty = h("p.empty", "There are no studies yet.");
  return [
    heading("Studies", "How fast the error of each method falls, on a built-in problem."),
    await newStudy(signal),
    card(null, searchable("/v1/studies", { columns: COLUMNS, empty }, signal)),
  ];
}

function convergence(variable, curves) {
  const traces = curves.map(({ label, x, error }, index) => curve({ name: label, x, y: error }, index));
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
    Stopped: one.stopped && "At the time limit, with some cells unmeasured",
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
    card(null, figures, note(parameters(one.request.problem))),
    [...Map.groupBy(one.curves, ({ variable }) => variable)].map((group) => convergence(...group)),
    card(
      "File",
      downloads({ svg: "SVG plot", json: "JSON" }, locate),
      folded("Request", h("pre", json(one.request))),
      removal("studies", one),
    ),
  ];
}

// One integral: its interval, and how that shrank as the points doubled.

import { get } from "../api.js";
import { card, facts, fill, folded, h, heading, link, note, prose } from "../dom.js";
import { live } from "../form.js";
import { count, figure, json, provenance, shortId, size, UNBOUNDED, withInterval } from "../format.js";
import { removal } from "../names.js";
import { position } from "../numbers.js";
import { colour, curve, plot } from "../plot.js";
import { table } from "../table.js";
import { downloads } from "../transfer.js";
import { reworded } from "../wording.js";
import { parameters } from "./problems.js";

/** A result or a step, for one output, which counts from 0. */
function ofOutput(step, output) {
  const [estimate, lower, upper, standardError] = [
    step.estimate,
    step.lower,
    step.upper,
    step.standard_error,
  ].map((values) => Number([values].flat()[output]));
  const bounded = Math.max(-lower, upper) < UNBOUNDED;
  const half = bounded ? Math.max(upper - estimate, estimate - lower) : null;
  return { evaluations: step.evaluations, estimate, lower, upper, standardError, half };
}

const inFull = (result) => withInterval(result, { most: 15 });

const STEPS = [
  ["Evaluations", (step) => count(step.evaluations), "number"],
  ["Estimate", (step) => inFull(step)[0], "number"],
  ["Interval", (step) => inFull(step)[1], "number"],
];

const RATIOS = [
  ["Ratio", ({ pair: [above, below] }) => `output ${above + 1} over output ${below + 1}`],
  ...STEPS.slice(1).map(([label, show, kind]) => [label, (ratio) => show(ofOutput(ratio, 0)), kind]),
];

function tolerance({ abs_tol, rel_tol }, output, estimate) {
  const own = (given) => Number((Array.isArray(given) ? given[output] : given) ?? 0);
  return Math.max(own(abs_tol), own(rel_tol) * Math.abs(estimate));
}

function convergence(one, output) {
  const steps = [...(one.steps ?? []), one].map((step) => ofOutput(step, output));
  if (steps.length < 2)
    return card(
      "Convergence",
      h("p.empty", "This integral has no result from fewer points to compare with."),
    );
  const x = steps.map(({ evaluations }) => evaluations);
  const y = (value) => steps.map(value);
  const level = (name, value, dash) => ({
    name,
    x: [x[0], x.at(-1)],
    y: [value, value],
    mode: "lines",
    line: { dash, width: 1.5, color: colour("muted") },
  });
  const whiskers = {
    array: y((step) => step.half && step.upper - step.estimate),
    arrayminus: y((step) => step.half && step.estimate - step.lower),
  };
  const known = one.exact != null;
  const estimates = [
    curve({ name: "estimate and interval", x, y: y((step) => step.estimate), error_y: whiskers }, 0),
    known && level("exact", Number(one.exact), "dash"),
  ];
  const wanted = tolerance(one.request, output, steps.at(-1).estimate);
  const errors = [
    curve({ name: "half the interval", x, y: y((step) => step.half) }, 0),
    known && curve({ name: "true error", x, y: y((step) => Math.abs(step.estimate - Number(one.exact))) }, 1),
    wanted && level("tolerance", wanted, "dot"),
  ];
  const tickvals = x.filter((_, index) => index % Math.ceil(x.length / 7) === 0);
  const across = { title: "evaluations", type: "log", tickvals, ticktext: tickvals.map(size) };
  return card(
    "Convergence",
    h(
      "div.columns",
      plot(estimates.filter(Boolean), { x: across, y: { title: "estimate" }, shape: "medium" }),
      plot(errors.filter(Boolean), { x: across, y: { title: "error", type: "log" }, shape: "medium" }),
    ),
    folded("As a table", table(STEPS, steps)),
  );
}

function figures(one, output) {
  const own = ofOutput(one, output);
  const [estimate, interval] = inFull(own);
  return card(
    null,
    facts({
      Estimate: estimate,
      [`${figure(100 * one.confidence, 6)}% interval`]: interval,
      "Standard error": figure(own.standardError, 2),
      Exact: one.exact != null && inFull({ ...own, estimate: one.exact })[0],
      Evaluations: count(one.evaluations),
      Dimension: count(one.request.dimension ?? one.request.design?.dimension),
      Tolerance: one.converged != null && (one.converged ? "met" : "not met"),
    }),
    one.notes.map((sentence) =>
      h(one.converged === false ? "p.error" : "p.advice", prose(reworded(sentence))),
    ),
    one.ratios &&
      table(
        RATIOS,
        one.ratios.map((ratio, index) => ({ ...ratio, pair: one.request.ratios[index] })),
      ),
  );
}

/** What was integrated, as a title and a line. */
function subject({ request: { values, surrogate }, columns, generator, n, replications }) {
  if (surrogate) return ["a surrogate", link(`surrogates/${surrogate}`, `Surrogate ${shortId(surrogate)}`)];
  const rule = /^[\da-f]{32}$/.test(generator)
    ? link(`generators/${generator}`, shortId(generator))
    : generator;
  const points = [replications > 1 && `${replications} replications of `, `${size(n)} points of `, rule];
  if (values.problem)
    return [values.problem.name, [points, parameters(values.problem).replace(/^./, "; $&")]];
  const ignored = columns?.unused.length > 0 && `; not used: ${columns.unused.join(", ")}`;
  return [columns?.outputs.length <= 3 ? columns.outputs.join(", ") : "given values", [points, ignored]];
}

export async function integral(signal, id) {
  const one = await get(`/v1/integrals/${id}`, signal);
  const outputs = [one.estimate].flat().length;
  const names = one.columns?.outputs.length === outputs ? one.columns.outputs : undefined;
  const field = {
    name: "output",
    label: `Output, of ${count(outputs)}`,
    value: "1",
    options: names && Object.fromEntries(names.map((name, index) => [index + 1, name])),
  };
  const { element, place } = live([field], signal, (values, place) => {
    const output = position(values.output, "Output", outputs) - 1;
    fill(place, figures(one, output), convergence(one, output));
  });
  const [title, about] = subject(one);
  const locate = () => ({ path: `/v1/integrals/${one.id}`, file: `${one.id}.json` });
  return [
    heading(`Integral of ${title}`, provenance(one)),
    note(about),
    outputs > 1 && element,
    place,
    card(
      "File",
      downloads({ json: "JSON" }, locate),
      folded("Request", h("pre", json(one.request))),
      removal("integrals", one),
    ),
  ];
}

// A report as an element, from all that has been found. The page shows it, and a file holds it.

import { call } from "../api.js";
import { facts, h, note, prose } from "../dom.js";
import { count, figure, several, shortest, when, withInterval } from "../format.js";
import { table } from "../table.js";
import { saveBlob } from "../transfer.js";
import { distribution } from "./distribution.js";
import { percent, probability, warning } from "./figures.js";
import { gradeBadge, predictedAgainstObserved, verdict } from "./fit.js";
import { sobolIndices } from "./indices.js";
import { slices } from "./slices.js";
import { METHODS } from "./subject.js";

const MOST_INPUTS = 50;
const STYLES = ["layout", "parts", "report"];

function goalText({ output, side, threshold, rel_tol, probability: found, met }) {
  const [estimate, interval] = withInterval(found, { show: probability });
  const event = `P(${output} ${side === "above" ? ">" : "≤"} ${shortest(threshold)})`;
  return (
    `${event} is ${estimate} (${interval}). The goal is ${met ? "met" : "not yet met"}: ` +
    `to know it within ${percent(rel_tol)} of itself, with runs on both sides of the threshold.`
  );
}

function overview({ surrogate, study, outputs }, chosen, notes) {
  const runs = surrogate.n * (surrogate.design?.replications ?? 1);
  const failed = study?.failed ?? surrogate.missing?.length ?? 0;
  const columns = [
    ["Output", ({ output }) => outputs[output], "text"],
    ["Fit", ({ check }) => gradeBadge(check)],
    ["Explained", ({ check }) => check.explained != null && percent(check.explained), "number"],
    ["Mean", ({ summary }) => summary && withInterval(summary.mean)[0], "number"],
    ["Standard deviation", ({ summary }) => summary && withInterval(summary.sd)[0], "number"],
  ];
  return h(
    "section.card",
    facts({
      "Runs done": count(study?.done ?? runs - failed),
      "Runs failed": failed > 0 && count(failed),
      Inputs: count(surrogate.dimension),
      Outputs:
        chosen.length < outputs.length
          ? `${chosen.length} of ${count(outputs.length)}`
          : count(outputs.length),
      Surrogate: METHODS[surrogate.method],
    }),
    notes.map(warning),
    study?.goal && h("p.advice", goalText(study.goal)),
    surrogate.advice?.map((text) => h("p.advice", prose(text))),
    chosen.length > 1 && h("div.list", table(columns, chosen)),
  );
}

function ofOutput(subject, { output, check, summary, curves }, { description, confidence, central }) {
  const name = subject.outputs[output];
  return h(
    "section.card.output",
    h("h2", name),
    verdict(check),
    h(
      "div.pair",
      predictedAgainstObserved(name, check, description, subject.study?.outputs[name]),
      sobolIndices(subject, check),
    ),
    summary && distribution(name, summary, confidence, check),
    slices(subject, output, curves, central),
  );
}

/** The inputs' distributions, from a list with a `label` and a `distribution` each, and their correlation matrix. */
export function inputTable(inputs, correlation = []) {
  const pairs = correlation.flatMap((row, i) =>
    row
      .slice(0, i)
      .flatMap((value, j) => (value ? `${inputs[j].label} and ${inputs[i].label}: ${figure(value)}` : [])),
  );
  const columns = [
    ["Input", ({ label }) => label, "text"],
    ["Distribution", ({ distribution }) => distribution, "text"],
  ];
  return [
    h("div.list", table(columns, inputs.slice(0, MOST_INPUTS))),
    inputs.length > MOST_INPUTS && note(`And ${several(inputs.length - MOST_INPUTS, "more input")}.`),
    pairs.length > 0 && note(`Rank correlations: ${pairs.join("; ")}.`),
  ];
}

/**
 * `found` has the `chosen` outputs, each with its number `output`, its `check`, its `summary` and its `curves`;
 * the validation's `description`; the summary's `confidence`; whether the slices are `central`; and `notes`.
 */
export function reportDocument(subject, found) {
  const { surrogate, inputs } = subject;
  return h(
    "article.report.stack",
    overview(subject, found.chosen, found.notes),
    found.chosen.map((one) => ofOutput(subject, one, found)),
    h(
      "section.card",
      h("h2", "Inputs"),
      note("Every share, quantile and probability above holds for these distributions."),
      inputTable(inputs, surrogate.correlation ?? []),
    ),
  );
}

/** Saves the report as one HTML file, which runs no script and loads nothing. */
export async function saveReport(title, { surrogate, study }, report) {
  const styles = await Promise.all(STYLES.map(async (name) => (await call(`/static/${name}.css`)).text()));
  const origin = `Made by Lowdisc from the runs as of ${when((study ?? surrogate).created_at)}. Surrogate ${surrogate.id}.`;
  const meta = (attributes) => Object.assign(h("meta"), attributes);
  const head = h(
    "head",
    meta({ httpEquiv: "Content-Type", content: "text/html; charset=utf-8" }),
    meta({ httpEquiv: "Content-Security-Policy", content: "default-src 'none'; style-src 'unsafe-inline'" }),
    meta({ name: "viewport", content: "width=device-width, initial-scale=1" }),
    h("title", title),
    h("style", styles.join("\n")),
  );
  const body = h("body", h("main.stack", h("div", h("h1", title), note(origin)), report.cloneNode(true)));
  const page = `<!doctype html>\n${h("html", { lang: "en" }, head, body).outerHTML}`;
  saveBlob(new Blob([page], { type: "text/html" }), `${title}.html`);
}

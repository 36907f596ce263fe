// A report on the page: its options, the report itself, and the button that saves it.

import { action, asForm, attempt, fill, h, loader, mainAction, note } from "../dom.js";
import { form } from "../form.js";
import { figure } from "../format.js";
import { numbers, position } from "../numbers.js";
import { reportDocument, saveReport } from "./document.js";
import { findings } from "./findings.js";
import { indices, subjectOf } from "./subject.js";

const MOST_OUTPUTS = 8;
const MOST_SLICES = 12;

const listed = (values) => values.join(", ");
const thresholdLabel = (name) => `Thresholds of ${name}`;

function fields({ outputs, study }) {
  const own = (name) => study?.outputs[name];
  const percentages = own(outputs[0])?.quantiles.map(({ probability }) => figure(100 * probability, 12));
  const threshold = (name, label, known) => ({
    name,
    label,
    value: listed(known?.exceedance.map(({ threshold }) => threshold) ?? []),
    placeholder: "Such as 50",
    api: "thresholds",
  });
  const choice = {
    name: "output",
    label: `Outputs, of ${outputs.length}`,
    value: "1",
    hint: "Names or numbers",
  };
  return [
    ...(outputs.length > MOST_OUTPUTS
      ? [choice, threshold("thresholds", "Thresholds")]
      : outputs.map((name, k) => threshold(`thresholds${k + 1}`, thresholdLabel(name), own(name)))),
    { name: "quantiles", label: "Quantiles, in %", value: listed(percentages ?? [5, 50, 95]) },
    { name: "inputs", label: "Slices along", placeholder: "Inputs' names" },
    { name: "through", label: "Through the point", placeholder: "The medians", api: "x" },
  ];
}

/** The places, from 0, of what a text lists by names or by numbers from 1. */
function placesIn(text, label, names, most) {
  // A name may itself have spaces or commas, so the longest that fits is taken.
  const longestFirst = names.toSorted((a, b) => b.length - a.length);
  const literals = longestFirst.map((name) => name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  const entries = text.match(new RegExp(`(?:${literals.join("|")})(?![^\\s,;])|[^\\s,;]+`, "g")) ?? [];
  if (!entries.length || entries.length > most) throw new Error(`${label}: choose from one to ${most}`);
  const place = (entry) => {
    if (names.includes(entry)) return names.indexOf(entry);
    if (!/^\d+$/.test(entry)) throw new Error(`${label}: none is called “${entry}”`);
    return position(entry, label, names.length) - 1;
  };
  return [...new Set(entries.map(place))];
}

function pointIn(text, dimension) {
  const given = numbers(text, "Through the point");
  if (given.length !== 1 && given.length !== dimension)
    throw new Error(`Through the point: give one number for all inputs, or ${dimension} in their order`);
  return indices(dimension).map((j) => given[j] ?? given[0]);
}

function optionsOf({ surrogate, inputs, outputs: names }, values) {
  const list = (text, label) => (text ? numbers(text, label) : []);
  const many = names.length > MOST_OUTPUTS;
  const outputs = many ? placesIn(values.output, "Outputs", names, MOST_OUTPUTS) : indices(names.length);
  const percentages = list(values.quantiles.replaceAll("%", ""), "Quantiles");
  if (percentages.some((value) => value <= 0 || value >= 100))
    throw new Error("Quantiles: each lies between 0 and 100, such as 95");
  const inputNames = inputs.map(({ name, label }) => (surrogate.inputs ? name : label));
  return {
    outputs,
    quantiles: percentages.map((value) => Number((value / 100).toPrecision(12))),
    thresholds: outputs.map((k) =>
      many
        ? list(values.thresholds, "Thresholds")
        : list(values[`thresholds${k + 1}`], thresholdLabel(names[k])),
    ),
    along: values.inputs ? placesIn(values.inputs, "Slices along", inputNames, MOST_SLICES) : undefined,
    point: values.through ? pointIn(values.through, inputs.length) : undefined,
  };
}

/** The report on a surrogate, under this `title`. `study` is a campaign's report, if the surrogate is its. */
export async function report(title, surrogate, study, signal) {
  const subject = await subjectOf(surrogate, study, signal);
  const { element, values } = form(fields(subject));
  const [messages, jobs, place] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const show = loader(place, signal);

  async function refresh() {
    fill(messages);
    const options = optionsOf(subject, values());
    download.disabled = true;
    if (!place.querySelector(".report")) fill(place, h("p.empty", "Making the report…"));
    show(async (current) => {
      for await (const found of findings(subject, options, jobs, current)) {
        current.throwIfAborted();
        fill(place, reportDocument(subject, found));
      }
      download.disabled = false;
    });
  }

  const download = action("Download the report", messages, () =>
    saveReport(title, subject, place.firstChild),
  );
  download.disabled = true;
  const buttons = h(
    "div.row",
    mainAction("Update", messages, refresh),
    download,
    note("One HTML file, which opens offline."),
  );
  attempt(messages, refresh);
  return [h("section.card.controls", asForm(element, buttons, messages), jobs), place];
}

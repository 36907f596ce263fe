// A form for named inputs: each one's distribution with a small plot of it, and their correlations.
// It edits drafts, which are plain objects of the texts as typed, so that a view can keep them over a reload.

import { chart } from "../chart.js";
import { DISTRIBUTIONS, LABELS, quantiles } from "../distributions.js";
import { fill, folded, h, note } from "../dom.js";
import { newControl } from "../form.js";
import { shortest } from "../format.js";
import { number, numbers } from "../numbers.js";

const QUANTILES = 512;
const KINDS = Object.fromEntries(Object.entries(DISTRIBUTIONS).map(([kind, [name]]) => [kind, name]));

/** An object that outlasts a reload of this tab, and the functions that `keep` and `discard` it. */
export function remembered(name, initial) {
  const draft = JSON.parse(sessionStorage.getItem(name)) ?? initial;
  return {
    draft,
    keep: () => sessionStorage.setItem(name, JSON.stringify(draft)),
    discard: () => sessionStorage.removeItem(name),
  };
}

/** A labelled control that edits `draft[name]`. With `options` it is a choice. */
export function bound(draft, name, label, { options, placeholder, api, wide } = {}) {
  const control = newControl({ options, placeholder });
  if (options) control.ariaLabel = label;
  if (name in draft) control.value = draft[name];
  if (api) control.dataset.api = api;
  control.oninput = () => (draft[name] = control.value);
  return h(wide ? "label.wide" : "label", label, control);
}

const button = (label, onclick, more) => h("button", { type: "button", onclick, ...more }, label);

/** The distribution that a draft states, as the service takes it. */
function distributionOf(draft) {
  const [, needed, offered] = DISTRIBUTIONS[draft.distribution];
  const read = (name) => (["values", "probabilities"].includes(name) ? numbers : number);
  const given = [...needed, ...offered].filter((name) => draft[name]?.trim());
  const lacking = needed.filter((name) => !given.includes(name)).map((name) => LABELS[name]);
  if (lacking.length)
    throw Object.assign(new Error(`Fill in ${lacking.join(" and ")}.`), { unfinished: true });
  const parameters = given.map((name) => [name, read(name)(draft[name].trim(), LABELS[name])]);
  return { distribution: draft.distribution, ...Object.fromEntries(parameters) };
}

/** The service's complaint about one input, with the form's labels for its parameters. */
const relabelled = (message) =>
  message
    .replace(/^.*?input `x`: /, "")
    .replace(
      /\b(lower|upper|mode|mean|sd|alpha|shape|scale|df|values|probabilities)\b(?=:| must| has| and|,)/g,
      (name) => LABELS[name],
    )
    .replace(": Input should", " should");

/** The density, from the gaps between quantiles; or the probabilities of discrete values. */
function densityPlot({ values, probabilities }, sorted) {
  const points = values
    ? values.map((value, i) => [value, probabilities?.[i] ?? 1])
    : sorted.slice(1).map((value, i) => [(value + sorted[i]) / 2, 1 / (value - sorted[i])]);
  // A density without a bound would flatten all the rest, so its highest twentieth is cut off.
  const finite = points.filter(([, height]) => Number.isFinite(height));
  const top = values
    ? Infinity
    : finite.map(([, height]) => height).sort((a, b) => b - a)[Math.floor(finite.length / 20)];
  const shown = finite.map(([value, height]) => [value, Math.min(height, top)]);
  const [along, heights] = [shown.map(([value]) => value), shown.map(([, height]) => height)];
  const [low, high] = [0.025, 0.975].map((share) => shortest(sorted[Math.floor(share * QUANTILES)], 3));
  const label = `95% from ${low} to ${high}`;
  const axes = { x: { values: along, title: !values && label }, y: { values: [0, ...heights], bare: true } };
  return chart({ ...axes, shape: "tiny", label: `The distribution: ${label}` }, (pen) =>
    values
      ? shown.map(([value, height]) => pen.stem(value, 0, height))
      : [pen.area([[along[0], 0], ...shown, [along.at(-1), 0]]), pen.line(shown)],
  );
}

/** One input's fields and plot. `read()` gives the input, or says what is wrong with it. */
function inputRow(draft, place, remove, signal) {
  const [fields, preview] = [h("div.fields"), h("div.stack", { ariaLive: "polite" })];
  const element = h("fieldset.input", { ariaLabel: `Input ${place + 1}` }, fields, preview);
  element.dataset.api = `inputs[${place}]`;
  let [checked, timer] = [];

  async function check() {
    const distribution = distributionOf(draft);
    const [sorted] = await quantiles([{ name: "x", ...distribution }], QUANTILES, signal);
    return densityPlot(distribution, sorted);
  }
  function redraw() {
    clearTimeout(timer);
    const own = (checked = check());
    const complaint = (error) => h(error.unfinished ? "p.note" : "p.error", relabelled(error.message));
    own.catch(complaint).then((shown) => own === checked && fill(preview, shown));
    return own;
  }

  const kind = bound(draft, "distribution", "Distribution", { options: KINDS });
  const head = [
    bound(draft, "name", "Name"),
    bound(draft, "unit", "Unit", { placeholder: "Optional" }),
    kind,
  ];
  const removal = remove && button("Remove", remove, { ariaLabel: `Remove input ${place + 1}` });
  function showParameters() {
    const [, needed, offered] = DISTRIBUTIONS[draft.distribution];
    const placeholder = draft.distribution === "discrete" ? "Equal" : "No limit";
    while (kind.nextSibling) kind.nextSibling.remove();
    fields.append(
      ...needed.map((name) => bound(draft, name, LABELS[name])),
      ...offered.map((name) => bound(draft, name, LABELS[name], { placeholder })),
      removal ?? "",
    );
  }
  fill(fields, head);
  showParameters();
  let shownKind = draft.distribution;
  element.oninput = () => {
    if (draft.distribution !== shownKind) {
      // The ends of a range would silently truncate the next distribution.
      for (const name of DISTRIBUTIONS[(shownKind = draft.distribution)][2]) delete draft[name];
      showParameters();
    }
    clearTimeout(timer);
    timer = setTimeout(redraw, 250);
  };
  // Of hundreds of inputs, only those that are looked at are drawn.
  const seen = new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && !checked && redraw());
  seen.observe(element);
  signal.addEventListener("abort", () => seen.disconnect());

  async function read() {
    const [name, unit] = [draft.name?.trim(), draft.unit?.trim() || undefined];
    try {
      if (!name) throw new Error("Give it a name.");
      if (checked) await redraw();
      return { name, unit, ...distributionOf(draft) };
    } catch (error) {
      if (error.passing) throw error;
      element.querySelector("input").focus();
      throw new Error(`Input ${place + 1}${name ? `, ${name}` : ""}. ${relabelled(error.message)}`);
    }
  }
  return { element, read };
}

/** Rows for `pairs`, each with the keys `first` and `second` of two of the `drafts`, and a `value`. */
function correlationRows(drafts, pairs, changed) {
  const place = h("div.stack");
  function show() {
    const names = drafts.map(({ key, name }, j) => [key, name?.trim() || `Input ${j + 1}`]);
    const options = Object.fromEntries(names);
    // A pair goes when one of its inputs does.
    pairs.splice(0, Infinity, ...pairs.filter(({ first, second }) => first in options && second in options));
    const edit = (change) => () => {
      change();
      show();
      changed();
      [...place.querySelectorAll("input, button")].at(-3)?.focus();
    };
    const rows = pairs.map((pair, i) =>
      h(
        "div.fields.ends",
        bound(pair, "first", "Between", { options }),
        bound(pair, "second", "And", { options }),
        bound(pair, "value", "Rank correlation", { placeholder: "−1 to 1", api: "correlation" }),
        button(
          "Remove",
          edit(() => pairs.splice(i, 1)),
        ),
      ),
    );
    const add = edit(() => pairs.push({ first: drafts[0].key, second: drafts[1].key }));
    fill(place, rows, h("div.row", button("Add a correlation", add, { disabled: drafts.length < 2 })));
  }
  show();
  const element = folded(
    "Correlations",
    h("div.stack", note("Inputs are independent unless listed here."), place),
  );
  return { element: Object.assign(element, { open: pairs.length > 0 }), show };
}

/**
 * Edits `drafts`, each with its own `key`, and the correlated `pairs`. Unless they are `fixed`, inputs can be added
 * and removed, after which `changed` is called. `read()` gives the request's `inputs` and `correlation`.
 */
export function inputsEditor(drafts, pairs, { changed, fixed }, signal) {
  const correlations = correlationRows(drafts, pairs, changed);
  const list = h("div.stack", { role: "group", ariaLabel: "Inputs", onchange: correlations.show });
  list.dataset.api = "inputs";
  let rows;
  function show(focused) {
    const remove = (j) => () => edit(() => drafts.splice(j, 1), Math.max(0, j - 1));
    rows = drafts.map((draft, j) =>
      inputRow(draft, j, !fixed && drafts.length > 1 ? remove(j) : undefined, signal),
    );
    fill(
      list,
      rows.map(({ element }) => element),
    );
    rows[focused]?.element.querySelector("input").focus();
  }
  function edit(change, focused) {
    change();
    show(focused);
    correlations.show();
    changed();
  }
  const key = () => 1 + Math.max(...drafts.map((draft) => draft.key));
  const add = () => edit(() => drafts.push({ key: key(), distribution: "uniform" }), drafts.length);
  show();

  async function read() {
    const inputs = [];
    for (const row of rows) inputs.push(await row.read());
    const name = (key) => inputs[drafts.findIndex((draft) => String(draft.key) === String(key))].name;
    const correlation = pairs.map(({ first, second, value = "" }) => [
      name(first),
      name(second),
      number(value.trim(), "Rank correlation"),
    ]);
    return { inputs, correlation: pairs.length ? correlation : undefined };
  }
  const element = h(
    "div.stack",
    list,
    !fixed && h("div.row", button("Add an input", add)),
    correlations.element,
  );
  return { element, read };
}

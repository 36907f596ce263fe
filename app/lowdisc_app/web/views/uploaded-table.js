// From an uploaded table of runs to a surrogate: its preview, and the role of each column.

import { get } from "../api.js";
import { asForm, card, fill, folded, h, heading, note } from "../dom.js";
import { choices } from "../form.js";
import { count, figure, several } from "../format.js";
import { METHODS } from "../report/subject.js";
import { list } from "../table.js";
import { launcher } from "../watch.js";
import { bound, inputsEditor, remembered } from "./inputs.js";

const ROLES = { input: "Input", output: "Output", ignored: "Ignored" };
const FOR_TABLES = { gp: METHODS.gp, dnn: METHODS.dnn };

const hasNumbers = ({ kind }) => ["numbers", "flags", "run"].includes(kind);
const varies = ({ lower, upper }) => lower < upper;
const header = (column, place) => column.name || `column ${place + 1}`;

/** Why a column cannot be an input, if it cannot. */
function unfit(column) {
  if (column.kind === "empty") return "empty";
  if (column.kind === "stray") return `“${column.text}” in row ${column.text_row + 1} is not a number`;
  if (!hasNumbers(column)) return `text, such as “${column.text}”`;
  if (column.missing) return `${several(column.missing, "cell")} without a number`;
  return varies(column) ? undefined : "never varies";
}

/** A column's range, rounded outwards by less than a hundredth of its width. */
function roundRange({ lower, upper }) {
  const step = 10 ** Math.floor(Math.log10((upper - lower) / 100));
  const ends = [Math.floor(lower / step + 1e-9), Math.ceil(upper / step - 1e-9)];
  return ends.map((steps) => (upper > lower ? String(Number((steps * step).toPrecision(15))) : ""));
}

/**
 * A first guess. Headers such as x1 are the inputs. Without any, the last column of numbers is the output,
 * and so is one with gaps, which failed runs leave.
 */
function draftsOf(columns) {
  const data = columns.filter((column) => column.kind === "numbers" && varies(column));
  const numbered = data.filter(({ name }) => /^x_?\d+$/i.test(name));
  const inputs = numbered.length && numbered.length < data.length ? numbered : data.slice(0, -1);
  return columns.map((column, key) => {
    const text = header(column, key).replace(/\s+/g, " ").trim();
    const [, name = text, unit = ""] = text.match(/^(.+?) ?[([](.*)[)\]]$/) ?? [];
    const role =
      inputs.includes(column) && !column.missing ? "input" : data.includes(column) ? "output" : "ignored";
    const [lower, upper] = roundRange(column);
    return { key, role, name, unit, distribution: "uniform", lower, upper };
  });
}

function roleChoice(column, draft) {
  const choice = h("select", { ariaLabel: `Role of ${header(column, draft.key)}` }, choices(ROLES));
  choice.options[0].disabled = Boolean(unfit(column));
  choice.options[1].disabled = !hasNumbers(column);
  return Object.assign(choice, { value: draft.role, oninput: () => (draft.role = choice.value) });
}

function preview(columns, drafts) {
  const cells = ({ first }) => first.map((value) => figure(value, 6) ?? "none").join("; ");
  const shown = [
    ["Column", ([place, column]) => h("strong", header(column, place))],
    ["Role", ([place, column]) => roleChoice(column, drafts[place])],
    ["First rows", ([, column]) => hasNumbers(column) && cells(column), "text"],
    ["Range", ([, column]) => hasNumbers(column) && `${figure(column.lower)} to ${figure(column.upper)}`],
    ["Note", ([, column]) => (column.kind === "run" ? "numbers the runs" : unfit(column)), "text"],
  ];
  return h("div.roles", list(shown, [...columns.entries()]));
}

/** The view of the stored array `id`, which came from the file of that name. */
export async function uploadedTable(id, file, signal) {
  const { rows, columns } = await get(`/v1/arrays/${encodeURIComponent(id)}/preview`, signal);
  const { draft, keep } = remembered(`table ${id}`, { columns: draftsOf(columns), pairs: [], method: "gp" });
  const withRole = (wanted) => draft.columns.filter(({ role }) => role === wanted);
  const [distributions, tally] = [h("div.stack"), h("p.advice", { role: "status" })];
  let editor;
  function showRoles() {
    const names = (role) =>
      withRole(role)
        .map(({ key }) => header(columns[key], key))
        .join(", ") || "nothing";
    fill(tally, "The surrogate will predict ", h("strong", names("output")), ` from ${names("input")}.`);
    editor = inputsEditor(withRole("input"), draft.pairs, { changed: keep, fixed: true }, signal);
    fill(distributions, editor.element);
  }
  showRoles();

  async function body() {
    const places = (role) => {
      if (!withRole(role).length) throw new Error(`Mark at least one column as an ${role}.`);
      return { array: id, columns: withRole(role).map(({ key }) => key) };
    };
    const [x, values] = [places("input"), places("output")];
    return {
      method: draft.method,
      name: draft.name?.trim() || undefined,
      x,
      values,
      ...(await editor.read()),
    };
  }
  const roles = Object.assign(preview(columns, draft.columns), {
    oninput: showRoles,
    ariaLabel: "The table",
    role: "group",
  });
  roles.dataset.api = "x values";
  // Left out unnoticed, such a column's effect would pass for noise.
  const spoilt = [...columns.entries()].filter(([, { kind }]) => kind === "stray");
  const warnings = spoilt.map(([place, column]) =>
    h(
      "p.warning",
      `${header(column, place)} cannot be used: ${unfit(column)}. If you need it, mend the file.`,
    ),
  );
  const form = asForm(
    card(
      "Columns",
      note("The roles are a guess, so check each. A gap in an output is a failed run."),
      roles,
      warnings,
      tally,
    ),
    card(
      "Inputs",
      note(
        "Each is taken as uniform over its range in the table. Sobol' indices, quantiles and probabilities depend on " +
          "that, so give the real distributions if you know them.",
      ),
      folded("Names, units and distributions", distributions),
    ),
    card(
      "Fit",
      h(
        "div.fields",
        bound(draft, "name", "Permanent name", {
          api: "name",
          placeholder: "Optional, such as wing-v2",
          wide: true,
        }),
        bound(draft, "method", "Method", { options: FOR_TABLES, wide: true }),
      ),
      launcher("Fit the surrogate", "/v1/surrogates", body, signal),
    ),
  );
  form.oninput = keep;
  return [
    heading(file ?? "A table of runs", `${several(rows, "run")} in ${count(columns.length)} columns`),
    form,
  ];
}

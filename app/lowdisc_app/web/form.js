// Forms whose values stand in the address, so that a view can be reloaded, shared and gone back to.

import { h, loader } from "./dom.js";

/** The parameters in the address. */
export const query = () => new URLSearchParams(location.hash.split("?")[1]);

let made = 0;
const newId = () => `field-${++made}`;

/** A group of checkboxes, whose `value` is those that are ticked, with commas between. */
function checkboxes({ label, options }, value) {
  const ticked = value.split(/[\s,]+/);
  const boxes = Object.entries(options).map(([value, text]) =>
    h("label", h("input", { type: "checkbox", value, checked: ticked.includes(value) }), text),
  );
  const group = h("fieldset", { ariaLabel: label }, h("legend", label), boxes);
  const get = () => [...group.querySelectorAll(":checked")].map((box) => box.value).join(",");
  return Object.defineProperty(group, "value", { get });
}

export const choices = (options) =>
  Object.entries(options).map(([value, label]) => h("option", { value }, label));

/** A choice of `options`, or else a field for text. */
export const newControl = ({ options, placeholder = "" }) =>
  options
    ? h("select", choices(options))
    : h("input", { placeholder, autocomplete: "off", autocapitalize: "off", spellcheck: false });

/** A field with its `control`, and the `row` that holds that with its label and its hint. */
function build(field, given) {
  const { name, label, options, hint, suggestions } = field;
  const value = given.get(name) ?? field.value ?? "";
  if (field.several) {
    const control = checkboxes(field, value);
    return { ...field, control, row: control };
  }
  const control = newControl(field);
  Object.assign(control, { id: newId(), name, value });
  if (control.selectedIndex < 0) control.value = field.value ?? Object.keys(options)[0];
  const help = hint && h("small", { id: newId() }, hint);
  const list = suggestions && h("datalist", { id: newId() }, choices(suggestions));
  if (help) control.setAttribute("aria-describedby", help.id);
  if (list) control.setAttribute("list", list.id);
  const title = h("label", { htmlFor: control.id }, label);
  return {
    ...field,
    control,
    row: h(field.wide ? "div.field.wide" : "div.field", title, control, help, list),
  };
}

function keepInAddress(inputs) {
  const parameters = query();
  for (const { name, value = "", control } of inputs) {
    if (control.value === String(value)) parameters.delete(name);
    else parameters.set(name, control.value);
  }
  const route = location.hash.split("?")[0] || "#/";
  history.replaceState(null, "", route + (parameters.size ? `?${parameters}` : ""));
}

/**
 * A field has a `name` and a `label`, and may have a `value`, a `placeholder`, a `hint`, `wide`, and:
 * - `options` to choose one of, or with `several` any of; or `suggestions` beside free text;
 * - `when`, which says from the other values whether it applies;
 * - `api`, the paths by which the service's errors call it, if not by its name.
 * A string is a heading. A form about a file, which an address cannot hold, is not `addressed`.
 * Returns the `element`, and `values()`, the text of the fields that apply.
 */
export function form(fields, onchange = () => {}, { addressed = true } = {}) {
  const given = addressed ? query() : new URLSearchParams();
  const parts = fields.map((field) => (field.name ? build(field, given) : { row: h("h2", field) }));
  const inputs = parts.filter(({ control }) => control);
  for (const { control, api, name } of inputs) control.dataset.api = api ?? name;
  const read = (some) => Object.fromEntries(some.map(({ name, control }) => [name, control.value.trim()]));
  const applies = ({ when }) => !when || when(read(inputs));
  const showThoseThatApply = () => {
    for (const input of inputs) input.row.hidden = !applies(input);
  };

  let timer;
  const oninput = () => {
    showThoseThatApply();
    if (addressed) keepInAddress(inputs);
    clearTimeout(timer);
    timer = setTimeout(onchange, 200);
  };
  showThoseThatApply();
  const rows = parts.map(({ row }) => row);
  return { element: h("div.fields", { oninput }, rows), values: () => read(inputs.filter(applies)) };
}

/** A form and a `place` that `render(values, place, signal)` fills, now and after each change. */
export function live(fields, signal, render) {
  const place = h("div.stack");
  const show = loader(place, signal);
  const refresh = () => show((current) => render(values(), place, current));
  const { element, values } = form(fields, refresh);
  refresh();
  return { element, place, values, refresh };
}

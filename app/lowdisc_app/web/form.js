// Forms whose values stand in the address, so that a view can be reloaded, shared and gone back to.

import { attempt, h } from "./dom.js";

const query = () => new URLSearchParams(location.hash.split("?")[1]);

function control({ name, value = "", options, placeholder = "" }) {
  const choices = options && Object.entries(options).map(([value, label]) => h("option", { value }, label));
  const element = choices
    ? h("select", choices)
    : h("input", { placeholder, autocomplete: "off", spellcheck: false });
  return Object.assign(element, { name, value: query().get(name) ?? value });
}

/**
 * A field has a `name` and a `label`, and may have a `value`, `options`, a `placeholder`, `wide`, and `when`,
 * which says from the other values whether it applies. A string is a heading.
 * Returns the `element`, and `values()`, the text of the fields that apply.
 */
export function form(fields, onchange = () => {}) {
  const inputs = fields.filter((field) => field.name).map((field) => ({ ...field, control: control(field) }));
  const rows = fields.map((field) => {
    const input = inputs.find(({ name }) => name === field.name);
    return input ? h(field.wide ? "label.wide" : "label", field.label, input.control) : h("h2", field);
  });
  const read = (some) => Object.fromEntries(some.map(({ name, control }) => [name, control.value.trim()]));
  const applies = ({ when }) => !when || when(read(inputs));
  const showThoseThatApply = () => {
    for (const input of inputs) input.control.parentElement.hidden = !applies(input);
  };

  let timer;
  const oninput = () => {
    showThoseThatApply();
    const parameters = query();
    for (const { name, value = "", control } of inputs) {
      if (control.value === String(value)) parameters.delete(name);
      else parameters.set(name, control.value);
    }
    history.replaceState(null, "", location.hash.split("?")[0] + (parameters.size ? `?${parameters}` : ""));
    clearTimeout(timer);
    timer = setTimeout(onchange, 200);
  };
  showThoseThatApply();
  return { element: h("div.fields", { oninput }, rows), values: () => read(inputs.filter(applies)) };
}

/** A form and a `place` that `render(values, place, signal)` fills, now and after each change. */
export function live(fields, signal, render) {
  const place = h("div.stack");
  let latest;
  const refresh = () => {
    latest?.abort();
    latest = new AbortController();
    const current = AbortSignal.any([signal, latest.signal]);
    attempt(place, async () => {
      try {
        await render(values(), place, current);
      } catch (error) {
        current.throwIfAborted(); // An error about earlier values must not replace the view of these.
        throw error;
      }
    });
  };
  const { element, values } = form(fields, refresh);
  refresh();
  return { element, place, values };
}

// Elements. A string always becomes a text node, so nothing that a user wrote is read as markup.

import { caller } from "./api.js";
import { reworded } from "./wording.js";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element such as h("p.note", {title: "…"}, "text"). The properties are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));
export const link = (route, ...children) => h("a", { href: `#/${route}` }, children);
export const note = (...children) => h("p.note", children);
/** The service's text, in which backticks enclose code. */
export const prose = (text) => text.split(/`([^`]*)`/).map((part, i) => (i % 2 ? h("code", part) : part));
export const alert = (message) => h("p.error", { role: "alert" }, prose(reworded(message)));
export const card = (title, ...children) => h("section.card", title && h("h2", title), children);
export const folded = (title, ...children) => h("details", h("summary", title), children);

export function heading(title, subtitle, ...actions) {
  document.title = `${title} · Lowdisc`;
  return h(
    "div.row.spread",
    h("div", h("h1", { tabIndex: -1 }, title), note(subtitle)),
    h("div.row", actions),
  );
}

/** Labelled figures. Those with no value are left out. */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl.facts",
    known.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

/** Runs `work`, and shows in `place` why it failed, if it does. An outage ends in `afterwards`. */
export async function attempt(
  place,
  work,
  afterwards = () => fill(place, note("The service is back. Try again.")),
) {
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    const shown = alert(error.message);
    fill(place, shown);
    if (error.passing) addEventListener("recovered", () => shown.isConnected && afterwards(), { once: true });
  }
}

/** The same for work that only reads, and so is done again after an outage. */
export const load = (place, work) =>
  attempt(place, work, () => {
    fill(place);
    load(place, work);
  });

/** A function that gives a new signal at each call, and aborts the one before. All end with `signal`. */
export function turns(signal) {
  let latest;
  return () => {
    latest?.abort();
    latest = new AbortController();
    return AbortSignal.any([signal, latest.signal]);
  };
}

/** A function that loads `work(signal)` into `place`. Each call ends the work of the one before. */
export function loader(place, signal) {
  const next = turns(signal);
  return (work) => {
    const current = next();
    load(place, async () => {
      try {
        await work(current);
      } catch (error) {
        current.throwIfAborted(); // An error about earlier values must not replace the view of these.
        throw error;
      }
    });
  };
}

/** A button that takes no second press while `work` runs, and reports its failure in `place`. */
export function action(label, place, work) {
  const button = h("button", { type: "button" }, label);
  // `disabled` would take the keyboard's focus away.
  button.onclick = async () => {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await attempt(place, work);
    button.ariaDisabled = null;
  };
  return button;
}

/** The action that Enter takes in the fields of an `asForm`. */
export const mainAction = (...parts) =>
  Object.assign(action(...parts), { type: "submit", className: "primary" });

export const asForm = (...children) =>
  h("form.stack", { onsubmit: (event) => event.preventDefault() }, children);

/** The control, disabled if the key cannot change anything. */
export const forWriters = (control) =>
  Object.assign(control, caller.role === "read-only" && { disabled: true, title: "Your key is read-only" });

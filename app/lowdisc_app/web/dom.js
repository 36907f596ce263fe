// Elements. A string always becomes a text node, so nothing that a user wrote is read as markup.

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
export const alert = (message) => h("p.error", { role: "alert" }, message);
export const card = (title, ...children) => h("section.card", title && h("h2", title), children);
export const folded = (title, ...children) => h("details", h("summary", title), children);

export function heading(title, subtitle, ...actions) {
  document.title = `${title} · Lowdisc`;
  return h("div.row.spread", h("div", h("h1", title), note(subtitle)), h("div.row", actions));
}

/** Labelled figures. Those with no value are left out. */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl.facts",
    known.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

/** Runs `work`, and shows in `place` why it failed, if it does. */
export async function attempt(place, work) {
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") fill(place, alert(error.message));
  }
}

/** A button that is disabled while `work` runs, and reports its failure in `place`. */
export function action(label, place, work) {
  const button = h("button", { type: "button" }, label);
  button.onclick = async () => {
    button.disabled = true;
    await attempt(place, work);
    button.disabled = false;
  };
  return button;
}

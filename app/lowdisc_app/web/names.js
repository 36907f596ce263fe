// Naming and deleting what is stored.

import { call } from "./api.js";
import { action, asForm, fill, forWriters, h, mainAction, note } from "./dom.js";
import { title } from "./format.js";

/** A field that gives one more name to a member of a collection, such as "generators". */
export function naming(collection, one) {
  const name = forWriters(h("input", { ariaLabel: "New name", placeholder: "New name", required: true }));
  name.dataset.api = "name";
  const messages = h("div.stack");
  const add = mainAction("Add name", messages, async () => {
    const text = name.value.trim();
    // The name becomes part of a path, in which a slash or dots would mean something else.
    if (!/^[a-z\d][\w.-]*$/i.test(text))
      throw new Error("New name: start with a letter or a digit, and go on with those or with . _ -");
    await call(`/v1/${collection}/${one.id}/names/${text}`, { method: "PUT" });
    dispatchEvent(new Event("changed"));
  });
  return asForm(
    note("A name works wherever the id does. It is permanent, and never moves to anything else."),
    h("div.row", name, forWriters(add)),
    messages,
  );
}

/** A button that deletes a member of a collection, once the user has confirmed it. */
export function removal(collection, one) {
  const messages = h("div.stack");
  const button = action("Delete", messages, async () => {
    if (!confirm(`Delete ${title(one)} for everybody? This cannot be undone.`)) return fill(messages);
    await call(`/v1/${collection}/${one.id}`, { method: "DELETE" });
    location.hash = `/${collection}`;
  });
  return h("div.stack", h("div.row", forWriters(button)), messages);
}

// Tables, and the service's paged lists as tables.

import { get, url } from "./api.js";
import { action, fill, h } from "./dom.js";

const SCREENFUL = 50;

/** A column is [label, a function from an item to its cell], and "number" if it is aligned right. */
export function table(columns, items) {
  const cell = (tag, kind, content) => h(kind ? `${tag}.${kind}` : tag, content);
  const head = h(
    "tr",
    columns.map(([label, , kind]) => cell("th", kind, label)),
  );
  const rows = items.map((item) =>
    h(
      "tr",
      columns.map(([, show, kind]) => cell("td", kind, show(item))),
    ),
  );
  return h("div.scroll", h("table", h("thead", head), h("tbody", rows)));
}

/** Fills `place` with a collection's items that pass the service's `filters` and then `keep`. */
export async function listing(place, path, { columns, empty, filters, keep, signal }) {
  const found = [];
  let cursor;
  async function show(wanted) {
    while (found.length <= wanted && cursor !== null) {
      const page = await get(url(path, { ...filters, cursor, limit: keep ? 1000 : SCREENFUL + 1 }), signal);
      found.push(...page.items.filter(keep ?? Boolean));
      cursor = page.next;
    }
    const more = found.length > wanted && action("Show more", place, () => show(wanted + SCREENFUL));
    fill(place, found.length ? [table(columns, found.slice(0, wanted)), more] : empty);
  }
  await show(SCREENFUL);
}

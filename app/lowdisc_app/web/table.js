// Tables, and the service's paged lists as tables.

import { get, url } from "./api.js";
import { action, fill, h } from "./dom.js";

const SCREENFUL = 50;

/**
 * A column is [label, a function from an item to its cell], and "number" if it is aligned right.
 * One with nothing in it is left out.
 */
export function table(allColumns, items) {
  const columns = allColumns.filter(([, show]) => items.some(show));
  const cell = (tag, kind, content) => h(kind ? `${tag}.${kind}` : tag, content);
  const labels = columns.map(([label, , kind]) => cell("th", kind, label));
  const cells = (item) => columns.map(([, show, kind]) => cell("td", kind, show(item)));
  const rows = items.map((item) => h("tr", cells(item)));
  return h("div.scroll", h("table", h("thead", h("tr", labels)), h("tbody", rows)));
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

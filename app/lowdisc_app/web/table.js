// Tables, and the service's paged lists as tables.

import { get, url } from "./api.js";
import { action, fill, h, link } from "./dom.js";
import { live } from "./form.js";
import { shortId, title, when } from "./format.js";

const SCREENFUL = 50;

/** An item's cells. A column is [label, a function from an item to its cell, perhaps the cell's class]. */
export function row(columns, item) {
  const cells = columns.map(([label, show, kind]) => {
    const cell = h(kind ? `td.${kind}` : "td", show(item));
    cell.dataset.label = label;
    return cell;
  });
  return h("tr", cells);
}

export const head = (columns) =>
  h(
    "thead",
    h(
      "tr",
      columns.map(([label, , kind]) => h(kind ? `th.${kind}` : "th", { scope: "col" }, label)),
    ),
  );

/** The class "number" aligns a column right, and "text" lets it wrap. One with nothing in it is left out. */
export function table(allColumns, items) {
  const columns = allColumns.filter(([, show]) => items.some((item) => show(item) || show(item) === 0));
  const rows = items.map((item) => row(columns, item));
  return h("div.scroll", h("table", head(columns), h("tbody", rows)));
}

/** A table whose rows become paragraphs on a narrow screen. */
export const list = (columns, items) => h("div.list", table(columns, items));

/** A link to a stored item's page, by its names and its short id. */
export const itemLink = (section, one) => [
  link(`${section}/${one.id}`, title(one)),
  title(one) !== shortId(one.id) && [" ", h("code.id", shortId(one.id))],
];

export const PROVENANCE = [
  ["Owners", (one) => one.owners?.join(", ")],
  ["Created", (one) => when(one.created_at)],
];

/**
 * A function that gives the `items` up to a number, and whether there are `more`. It asks for no page twice:
 * `page(next)` gives one's `items`, and the `next` to ask for, which is null after the last.
 */
export function pager(page) {
  const found = [];
  let next;
  return async (wanted) => {
    while (found.length <= wanted && next !== null) {
      const answer = await page(next);
      found.push(...answer.items);
      next = answer.next;
    }
    return { items: found.slice(0, wanted), more: found.length > wanted };
  };
}

/** Fills `place` with a collection's items that pass the service's `filters` and then `keep`. */
export async function listing(place, path, { columns, empty, filters, keep, signal }) {
  const messages = h("div.stack");
  const first = pager(async (cursor) => {
    const page = await get(url(path, { ...filters, cursor, limit: keep ? 1000 : SCREENFUL + 1 }), signal);
    return { items: page.items.filter(keep ?? Boolean), next: page.next };
  });
  async function show(wanted) {
    const { items, more } = await first(wanted);
    const further = action("Show more", messages, async () => {
      await show(wanted + SCREENFUL);
      place.querySelectorAll("tbody tr")[wanted].querySelector("a")?.focus();
    });
    fill(messages);
    fill(place, items.length ? [list(columns, items), messages, more && further] : empty);
  }
  await show(SCREENFUL);
}

export const SEARCH = {
  name: "search",
  label: "Search",
  placeholder: "A name, id, problem or owner",
  wide: true,
};

/** A `keep` for the items that have each word of `text` in their id, or in a name of any sort. */
export function matching(text) {
  if (!text) return undefined;
  const wanted = text.toLowerCase().split(/\s+/);
  return ({ created_at, expires_at, plot, ...one }) => {
    const names = Object.values(one)
      .flat()
      .filter((value) => typeof value === "string");
    return wanted.every((word) => names.some((name) => name.toLowerCase().includes(word)));
  };
}

/** A search field, and the list of a collection. `empty` is shown if the collection is. */
export function searchable(path, { columns, empty }, signal) {
  const { element, place } = live([SEARCH], signal, ({ search }, place, signal) =>
    listing(place, path, {
      columns,
      keep: matching(search),
      empty: search ? h("p.empty", "Nothing matches.") : empty,
      signal,
    }),
  );
  return [element, place];
}

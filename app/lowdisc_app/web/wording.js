// The service's errors in the words of the form on the screen.
//
// An error reads "weights.gamma.decay: …; n: …". A control says in `data-api` which of those paths it stands
// for, and is then named by its label.

import { capital } from "./format.js";

const LEAD = /(^|; )([a-z_][\w.[\]]*(?:, [a-z_][\w.[\]]*)*): /g;
// Within a sentence, only what cannot be a plain word is taken for a field.
const MENTION = /\b[a-z]+(?:[_.][a-z]+)+\b|\b[a-z]+(?= = )/g;

const label = (control) => control.ariaLabel ?? control.labels?.[0]?.firstChild.textContent;

/** The controls on the screen, by the paths that they stand for. */
function controls() {
  const shown = [...document.querySelectorAll("main [data-api]")].filter((one) => !one.closest("[hidden]"));
  return new Map(shown.flatMap((one) => one.dataset.api.split(" ").map((path) => [path, one])).reverse());
}

/** The control of a path, or else of what the path is a part of. */
function nearest(byPath, path) {
  const outer = path.replace(/(\.\w+|\[\d+\])$/, "");
  return byPath.get(path) ?? (outer === path ? undefined : nearest(byPath, outer));
}

const plain = (path) => path.replace(/[._]/g, " ");

export function reworded(message) {
  const byPath = controls();
  const text = message
    .replace(LEAD, (_, before, paths) => {
      const names = paths.split(", ").map((path) => {
        const control = nearest(byPath, path);
        return control ? label(control) : plain(path);
      });
      return `${before}${[...new Set(names)].join(", ")}: `;
    })
    .replace(MENTION, (path) => (byPath.has(path) ? `“${label(byPath.get(path))}”` : path))
    .replaceAll(": Input should", ": should");
  return capital(text);
}

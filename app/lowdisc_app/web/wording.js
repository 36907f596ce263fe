// The service's errors in the words of the form on the screen.
//
// An error reads "weights.gamma.decay: …; n: …". A control says in `data-api` which of those paths it stands
// for, and is then named by its label.

import { capital } from "./format.js";

const LEAD = /(?<=^|[;:] )([a-z_][\w.[\]]*(?:, [a-z_][\w.[\]]*)*): /g;
// Within a sentence, only what cannot be a plain word is taken for a field.
const MENTION = /\b[a-z]+(?:[_.][a-z]+)+\b|\b[a-z]+(?= = )|^n\b/g;
const UNLABELLED = new Map([
  ["n", "Points"],
  ["count", "Points"],
]);

// Remedies that only a program can follow, and the phrases of the service's validator.
const REWRITES = [
  [/ask for n=(\d+), with count=\d+[^;]*/g, "take $1"],
  [/, or take some of its rows with count/g, ""],
  [/in slices, with start and count/g, "in slices through the API"],
  [/replications × count/g, "replications × points"],
  [/; GET \/v1\/\w+ lists (what is|the jobs)/g, ""],
  [/GET \/v1\/generators lists them/g, "the catalogue lists them"],
  [/when GET \/v1\/health answers 200/g, "in a moment"],
  [/ for device = auto|, or raise its max_n|, or give a design in place of the tolerance/g, ""],
  [/max_n allows/g, "“Most points” allows"],
  [/a lattice with n_min/g, "an embedded lattice"],
  [/; give weights\.p [^;]*/g, ""],
  [/weights\.b decays/g, "the field's terms decay"],
  [/: Input should/g, ": should"],
  [/: Field required/g, ": fill this in"],
  [/; [\w.]+: Tuple should have at least 1 item after validation, not 0/g, ""],
];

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

export function reworded(message) {
  const byPath = controls();
  function name(path) {
    const inner = path.replace(/^design\./, "");
    const control = nearest(byPath, path) ?? nearest(byPath, inner);
    return control ? label(control) : (UNLABELLED.get(inner) ?? inner);
  }
  const text = REWRITES.reduce((text, rewrite) => text.replace(...rewrite), message)
    .replace(LEAD, (_, paths) => `${[...new Set(paths.split(", ").map(name))].join(", ")}: `)
    .replace(MENTION, (path) => (byPath.has(path) ? `“${label(byPath.get(path))}”` : path));
  // Any other first word may be somebody's name for something, whose case matters.
  return text.replace(/^(the|this|there|no|nothing|an?|only|internal)(?= )/, capital);
}

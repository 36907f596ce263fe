// Any generator's points: a look at them, and the file.

import { url } from "../api.js";
import { card, h, heading, note } from "../dom.js";
import { live } from "../form.js";
import { whole } from "../numbers.js";
import { downloads } from "../transfer.js";
import { axisFields, project } from "./projection.js";

const RANDOMIZATIONS = {
  "": "Default",
  shift: "Shift (lattices)",
  lms: "Linear scramble",
  digital_shift: "Digital shift",
  owen: "Owen scramble",
};

const FIELDS = [
  "Design",
  {
    name: "generator",
    label: "Generator",
    value: "sobol",
    placeholder: "lattice2, sobol, halton, faure, kronecker, latin, iid, a name or an id",
    wide: true,
  },
  { name: "n", label: "Points", value: "1024" },
  { name: "dimension", label: "Dimension", value: "10" },
  { name: "seed", label: "Seed", value: "1", placeholder: "Not randomised" },
  { name: "randomize", label: "Randomisation", options: RANDOMIZATIONS, when: ({ seed }) => seed },
  { name: "transform", label: "Transform", options: { "": "None", tent: "Tent" } },
  { name: "measure", label: "Measure", options: { "": "Uniform", normal: "Normal", chebyshev: "Chebyshev" } },
  "Projection",
  ...axisFields(2),
];

function design({ generator, n, dimension, seed, randomize, transform, measure }) {
  if (!generator || !n || !dimension)
    throw new Error("Give a generator, the number of points and the dimension.");
  const sizes = { n: whole(n, "Points"), dimension: whole(dimension, "Dimension") };
  return { generator, ...sizes, seed: whole(seed, "Seed"), randomize, transform, measure };
}

export function points(signal) {
  const draw = (values, place, signal) => project(place, design(values), values, signal, "tall");
  const { element, place, values } = live(FIELDS, signal, draw);
  const locate = (format) => ({
    path: url("/v1/points", { ...design(values()), format }),
    file: `points.${format}`,
  });
  const files = downloads({ csv: "CSV", npy: "NumPy", json: "JSON", raw: "Raw doubles" }, locate);
  return [
    heading("Points", "The same URL gives the same points for ever."),
    h(
      "div.columns.top",
      h("div.stack", card(null, element), card("File", note("Every point, in every dimension."), files)),
      card(null, place),
    ),
  ];
}

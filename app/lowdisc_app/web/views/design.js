// The fields of a design, and its points as a file.

import { get, url } from "../api.js";
import { count, shortId, sizes, words } from "../format.js";
import { integer, numbers } from "../numbers.js";
import { downloads } from "../transfer.js";

export const BUILT_IN = {
  sobol: "Sobol' net",
  lattice2: "Embedded lattice",
  lattice: "Embedded lattice, the older one",
  halton: "Halton's sequence",
  faure: "Faure's sequence",
  kronecker: "Kronecker sequence",
  latin: "Latin hypercube",
  iid: "Independent points",
};
const RANDOMIZATIONS = {
  "": "Default",
  shift: "Shift (lattices)",
  lms: "Linear scramble (lms)",
  digital_shift: "Digital shift",
  owen: "Owen scramble",
};
const FORMATS = { csv: "CSV", npy: "NumPy", json: "JSON", raw: "Raw doubles" };
const BYTES_OF_A_NUMBER = { csv: 19, json: 19, npy: 8, raw: 8 };

/** The latest stored generators, as suggestions for a field. */
export async function storedGenerators(signal) {
  const { items } = await get("/v1/generators", signal);
  const about = (one) => `${words(one.kind)}, ${sizes(one)} points, dimension ${count(one.dimension)}`;
  return Object.fromEntries(items.map((one) => [one.names[0] ?? shortId(one.id), about(one)]));
}

/** `stored` are suggestions. `defaults` has the values, by name, that differ from the usual ones. */
export function designFields(stored, defaults = {}) {
  const isUniform = ({ measure }) => !measure;
  const fields = [
    {
      name: "generator",
      label: "Generator",
      value: "sobol",
      placeholder: "A name or an id",
      suggestions: { ...BUILT_IN, ...stored },
      wide: true,
    },
    { name: "n", label: "Points", value: "1024" },
    { name: "dimension", label: "Dimension", value: "10" },
    { name: "seed", label: "Seed", value: "1", placeholder: "Not randomised" },
    { name: "replications", label: "Replications", placeholder: "One", when: ({ seed }) => seed },
    { name: "randomize", label: "Randomisation", options: RANDOMIZATIONS, when: ({ seed }) => seed },
    { name: "transform", label: "Transform", options: { "": "None", tent: "Tent" } },
    {
      name: "measure",
      label: "Measure",
      options: { "": "Uniform", normal: "Normal", chebyshev: "Chebyshev" },
    },
    { name: "lower", label: "Lower bounds", placeholder: "0, or one for each", when: isUniform },
    { name: "upper", label: "Upper bounds", placeholder: "1, or one for each", when: isUniform },
  ];
  return fields.map((field) => ({ ...field, value: defaults[field.name] ?? field.value }));
}

/** The design that those fields state. Its whole numbers are BigInts, since a seed has 64 bits. */
export function design(values) {
  const { generator, seed, replications, randomize, transform, measure, lower, upper } = values;
  const [n, dimension] = [integer(values.n, "Points"), integer(values.dimension, "Dimension")];
  if (!generator || !n || !dimension)
    throw new Error("Give a generator, and at least one point and one dimension.");
  if (measure === "normal" && !seed)
    throw new Error("Seed: give one, or the first normal point is infinite.");
  return {
    generator,
    n,
    dimension,
    seed: integer(seed, "Seed"),
    replications: integer(replications, "Replications"),
    randomize: randomize || undefined,
    transform: transform || undefined,
    measure: measure || undefined,
    lower: lower ? numbers(lower, "Lower bounds") : undefined,
    upper: upper ? numbers(upper, "Upper bounds") : undefined,
  };
}

/** Buttons for the points of the design in `values()`. */
export const pointFiles = (values) =>
  downloads(FORMATS, (format) => {
    const stated = design(values());
    return {
      path: url("/v1/points", { ...stated, format }),
      file: `points.${format}`,
      size: Number(stated.n * stated.dimension * (stated.replications ?? 1n)) * BYTES_OF_A_NUMBER[format],
    };
  });

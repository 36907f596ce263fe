// The fields that choose a built-in problem and its parameters.

import { get } from "../api.js";
import { capital, words } from "../format.js";
import { number } from "../numbers.js";

const TITLES = {
  keister: "Keister's integrand",
  algebraic: "Algebraic model, 1/a(y)",
  elliptic: "Elliptic PDE (Darcy flow)",
  asian: "Asian option",
};
// The parameters that are words. The service gives the defaults, of these and of the numbers.
const CHOICES = {
  algebraic: { model: ["affine", "periodic"] },
  elliptic: { model: ["affine", "periodic", "lognormal"], output: ["mean", "point", "solution"] },
  asian: {
    average: ["arithmetic", "geometric"],
    output: ["call", "put", "average"],
    construction: ["pca", "bridge", "steps"],
  },
};

/** The `fields`, and `problem(values)`, the problem that they state. `path` is its place in a request. */
export async function problemFields(first, path, signal) {
  const { items } = await get("/v1/problems", signal);
  const parameters = items.flatMap(({ problem: { name, ...defaults } }) =>
    Object.entries(defaults).map(([parameter, value]) => ({
      name: `${name}.${parameter}`,
      parameter,
      label: capital(words(parameter)),
      value: String(value),
      options:
        CHOICES[name]?.[parameter] && Object.fromEntries(CHOICES[name][parameter].map((one) => [one, one])),
      api: `${path}.${parameter} ${parameter}`,
      when: ({ problem }) => problem === name,
    })),
  );
  const options = Object.fromEntries(items.map(({ name }) => [name, TITLES[name] ?? name]));
  function problem(values) {
    const stated = parameters
      .filter(({ name }) => name in values)
      .map(({ name, parameter, label, options }) => [
        parameter,
        options ? values[name] : number(values[name], label),
      ]);
    return { name: values.problem, ...Object.fromEntries(stated) };
  }
  const choice = { name: "problem", label: "Problem", value: first, options, api: path, wide: true };
  return { fields: [choice, ...parameters], problem };
}

/** A problem's parameters, in a line. */
export const parameters = ({ name, ...stated }) =>
  Object.entries(stated)
    .map(([parameter, value]) => `${words(parameter)} ${value}`)
    .join(", ");

// A form for POST /v1/generators.

import { attempt, card, fill, h, heading, note } from "../dom.js";
import { form } from "../form.js";
import { json } from "../format.js";
import { number, numbers, position, whole } from "../numbers.js";
import { upTo } from "../plot.js";
import { launcher } from "../watch.js";

const TYPES = {
  product: "Product",
  pod: "Product and order-dependent",
  spod: "Smoothness-driven (SPOD)",
  order_dependent: "Order-dependent",
  regularity: "From a random field's decay",
};
const FORMULAS = {
  product: "A set u of coordinates has the weight Π γⱼ, where γⱼ = scale / j^decay.",
  pod: "A set u of coordinates has the weight (|u|!)^power · Π γⱼ, where γⱼ = scale / j^decay.",
  spod: "A set u has the weight Σ (|ν|!)^power · Π γⱼ,ᵥ over all ν from 1 to the degree, where γⱼ,ᵥ = (scale / j^decay)^ν. Or list each coordinate's γⱼ,ᵥ, with semicolons between the coordinates.",
  order_dependent:
    "A set u of coordinates has the weight of its order |u|, and 0 beyond the end of the list.",
  regularity:
    "The field's terms have the sizes bⱼ = scale / j^decay. Theory then chooses the weights and the space.",
};
const [MOST_DEGREE, MOST_DIMENSION] = [8, 100_000];
const ORDERS = { "": "Automatic", 1: "1", 2: "2", 3: "3", 4: "4" };
const GOALS = { integration: "Integration", approximation: "Approximation" };

const isLattice = ({ kind }) => kind === "lattice";
const isField = ({ type }) => type === "regularity";
const hasSequence = ({ type }) => type !== "order_dependent";
const hasFormula = (values) => hasSequence(values) && !values.terms;

const FIELDS = [
  "Rule",
  {
    name: "kind",
    label: "Kind",
    value: "lattice",
    options: { lattice: "Lattice", polynomial_lattice: "Polynomial lattice" },
  },
  { name: "n", label: "Points", value: "2^16" },
  { name: "dimension", label: "Dimension", value: "100" },
  { name: "n_min", label: "Embedded from", placeholder: "Not embedded", when: isLattice },
  { name: "interlacing", label: "Interlacing", options: ORDERS, when: (values) => !isLattice(values) },
  { name: "modulus", label: "Modulus", placeholder: "The smallest", when: (values) => !isLattice(values) },
  { name: "extend", label: "Extend", placeholder: "A generator whose components are kept", wide: true },
  { name: "name", label: "Permanent name", placeholder: "Optional", wide: true },
  "Weights",
  { name: "type", label: "Type", value: "product", options: TYPES, wide: true },
  {
    name: "model",
    label: "Field",
    value: "affine",
    options: { affine: "Affine", periodic: "Periodic", lognormal: "Lognormal" },
    when: isField,
  },
  { name: "power", label: "Factorial power", value: "1", when: ({ type }) => type.endsWith("pod") },
  {
    name: "degree",
    label: "Degree",
    value: "2",
    when: (values) => values.type === "spod" && hasFormula(values),
  },
  { name: "order", label: "Weights by order", value: "1, 0.1, 0.01", when: (values) => !hasSequence(values) },
  { name: "scale", label: "Scale", value: "0.5", when: hasFormula },
  { name: "decay", label: "Decay", value: "2", when: hasFormula },
  { name: "terms", label: "Or list the terms", placeholder: "1, 0.5, 0.25, …", when: hasSequence },
  "Error to minimise",
  {
    name: "criterion",
    label: "Purpose",
    value: "integration",
    options: GOALS,
    when: (values) => !isField(values),
  },
  {
    name: "goal",
    label: "Purpose",
    value: "integration",
    options: { ...GOALS, dnn: "Neural network" },
    when: isField,
  },
  {
    name: "space",
    label: "Space",
    options: { "": "Automatic", korobov: "Korobov", sobolev: "Sobolev" },
    when: isLattice,
  },
  { name: "alpha", label: "Smoothness α", options: ORDERS, when: isLattice },
];

/** SPOD weights have no formula in a request, so their terms are written out. */
function spodTerms({ terms, scale, decay, degree, dimension }) {
  if (terms) return terms.split(/;(?!\s*$)/).map((row) => numbers(row, "Terms"));
  const [c, q] = [number(scale, "Scale"), number(decay, "Decay")];
  const powers = upTo(position(degree, "Degree", MOST_DEGREE));
  const count = position(whole(dimension, "Dimension"), "Dimension", MOST_DIMENSION);
  return upTo(count).map((j) => powers.map((nu) => (c / j ** q) ** nu));
}

function weights(values) {
  const { type, model, goal, terms, scale, decay, power, order } = values;
  const factorials = power === undefined ? undefined : { factorial_power: number(power, "Factorial power") };
  if (type === "spod") return { type, gamma: spodTerms(values), order: factorials };
  if (type === "order_dependent") return { type, order: numbers(order, "Weights by order") };
  const sequence = terms
    ? numbers(terms, "Terms")
    : { scale: number(scale, "Scale"), decay: number(decay, "Decay") };
  if (type === "regularity") return { type, model, b: sequence, goal };
  return { type, gamma: sequence, order: factorials };
}

function request(values) {
  const integer = (name) =>
    values[name] ? Number(whole(values[name], FIELDS.find((field) => field.name === name).label)) : undefined;
  const integers = Object.fromEntries(
    ["n", "n_min", "dimension", "interlacing", "modulus", "alpha"].map((name) => [name, integer(name)]),
  );
  return {
    kind: values.kind,
    ...integers,
    extend: values.extend || undefined,
    space: values.space || undefined,
    criterion: values.criterion,
    weights: weights(values),
    name: values.name || undefined,
  };
}

export function construct(signal) {
  const preview = h("div.stack");
  const body = () => request(values());
  const refresh = () =>
    attempt(preview, () => fill(preview, note(FORMULAS[values().type]), h("pre", json(body()))));
  const { element, values } = form(FIELDS, refresh);
  refresh();
  return [
    heading(
      "Construct a generator",
      "Component by component. A request that was made before is answered from the catalogue.",
    ),
    h(
      "div.columns.top",
      card(null, element),
      card("Request", preview, launcher("Construct", "/v1/generators", body, signal)),
    ),
  ];
}

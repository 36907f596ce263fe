// The fields that state a set of weights.

import { number, numbers, position, whole } from "../numbers.js";
import { upTo } from "../plot.js";

const TYPES = {
  product: "Product",
  pod: "Product and order-dependent",
  spod: "Smoothness-driven (SPOD)",
  order_dependent: "Order-dependent",
  regularity: "From a random field's decay",
};
export const FORMULAS = {
  product: "A set u of coordinates has the weight Π γⱼ, where γⱼ = scale / j^decay.",
  pod: "A set u of coordinates has the weight (|u|!)^power · Π γⱼ, where γⱼ = scale / j^decay.",
  spod: "A set u has the weight Σ (|ν|!)^power · Π γⱼ,ᵥ over all ν from 1 to the degree, where γⱼ,ᵥ = (scale / j^decay)^ν. Or list each coordinate's γⱼ,ᵥ, with semicolons between the coordinates.",
  order_dependent:
    "A set u of coordinates has the weight of its order |u|, and 0 beyond the end of the list.",
  regularity:
    "The field's terms have the sizes bⱼ = scale / j^decay. Theory then chooses the weights and the space.",
};
const [MOST_DEGREE, MOST_DIMENSION] = [8, 100_000];
export const ORDERS = { "": "Automatic", 1: "1", 2: "2", 3: "3", 4: "4" };

export const isField = ({ type }) => type === "regularity";
const hasSequence = ({ type }) => type !== "order_dependent";
const hasFormula = (values) => hasSequence(values) && !values.terms;

export const WEIGHT_FIELDS = [
  { name: "type", api: "weights", label: "Type", value: "product", options: TYPES, wide: true },
  {
    name: "model",
    api: "weights.model",
    label: "Field",
    value: "affine",
    options: { affine: "Affine", periodic: "Periodic", lognormal: "Lognormal" },
    when: isField,
  },
  {
    name: "power",
    api: "weights.order.factorial_power",
    label: "Factorial power",
    value: "1",
    when: ({ type }) => type.endsWith("pod"),
  },
  {
    name: "degree",
    label: "Degree",
    value: "2",
    when: (values) => values.type === "spod" && hasFormula(values),
  },
  {
    name: "order",
    api: "weights.order",
    label: "Weights by order",
    value: "1, 0.1, 0.01",
    when: (values) => !hasSequence(values),
  },
  {
    name: "scale",
    api: "weights.gamma.scale weights.b.scale",
    label: "Scale",
    value: "0.5",
    when: hasFormula,
  },
  { name: "decay", api: "weights.gamma.decay weights.b.decay", label: "Decay", value: "2", when: hasFormula },
  {
    name: "terms",
    api: "weights.gamma weights.b",
    label: "Or list the terms",
    placeholder: "1, 0.5, 0.25, …",
    when: hasSequence,
  },
];

/** SPOD weights have no formula in a request, so their terms are written out. */
function spodTerms({ terms, scale, decay, degree, dimension }) {
  if (terms) return terms.split(/;(?!\s*$)/).map((row) => numbers(row, "Terms"));
  const [c, q] = [number(scale, "Scale"), number(decay, "Decay")];
  const powers = upTo(position(degree, "Degree", MOST_DEGREE));
  const count = position(whole(dimension, "Dimension"), "Dimension", MOST_DIMENSION);
  return upTo(count).map((j) => powers.map((nu) => (c / j ** q) ** nu));
}

export function weights(values) {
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

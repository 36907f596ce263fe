// A form for POST /v1/generators.

import { asForm, attempt, card, fill, h, heading, note } from "../dom.js";
import { form } from "../form.js";
import { json } from "../format.js";
import { integer } from "../numbers.js";
import { launcher } from "../watch.js";
import { FORMULAS, isField, ORDERS, WEIGHT_FIELDS, weights } from "./weights.js";

const INTEGERS = ["n", "n_min", "dimension", "interlacing", "modulus", "alpha"];
const GOALS = { integration: "Integration", approximation: "Approximation" };

const isLattice = ({ kind }) => kind === "lattice";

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
  {
    name: "extend",
    api: "extend generator",
    label: "Extend",
    placeholder: "A generator whose components are kept",
    wide: true,
  },
  { name: "name", label: "Permanent name", placeholder: "Optional", wide: true },
  "Weights",
  ...WEIGHT_FIELDS,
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
    api: "weights.goal",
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

function request(values) {
  const integers = Object.fromEntries(
    FIELDS.filter(({ name }) => INTEGERS.includes(name)).map(({ name, label }) => [
      name,
      integer(values[name], label),
    ]),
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
    asForm(
      h(
        "div.columns.top",
        card(null, element),
        card("Request", preview, launcher("Construct", "/v1/generators", body, signal)),
      ),
    ),
  ];
}

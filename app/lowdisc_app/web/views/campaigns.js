// The list of campaigns, and the form for a new one.

import { post } from "../api.js";
import { asForm, card, fill, folded, forWriters, h, heading, mainAction, note } from "../dom.js";
import { count } from "../format.js";
import { number, whole } from "../numbers.js";
import { itemLink, PROVENANCE, searchable } from "../table.js";
import { bound, inputsEditor, remembered } from "./inputs.js";

const COLUMNS = [
  ["Campaign", (one) => itemLink("campaigns", one)],
  ["Done", (one) => count(one.done), "number"],
  ["Pending", (one) => count(one.pending), "number"],
  ["Failed", (one) => count(one.failed), "number"],
  ...PROVENANCE,
];

export function campaigns(signal) {
  const open = () => (location.hash = "/campaigns/new");
  const empty = h(
    "p",
    "There are no campaigns yet. In one, you name your simulator's uncertain inputs, download the runs to make, " +
      "drop in their results, and read the report.",
  );
  return [
    heading(
      "Campaigns",
      "From a simulator's runs to a report.",
      forWriters(h("button.primary", { onclick: open }, "New campaign")),
    ),
    card(null, searchable("/v1/campaigns", { columns: COLUMNS, empty }, signal)),
  ];
}

function settingsOf({ name, outputs = "", seed = "", threshold = "", output, side }) {
  const names = outputs.split(/[,;]/).map((one) => one.trim());
  if (!names.some(Boolean)) throw new Error("Outputs: name what your simulator computes, such as stress");
  const goal = threshold.trim() && {
    threshold: number(threshold.trim(), "Threshold"),
    output: output?.trim() || undefined,
    side,
  };
  return {
    name: name?.trim() || undefined,
    outputs: names.filter(Boolean),
    seed: whole(seed.trim(), "Seed"),
    goal: goal || undefined,
  };
}

export function newCampaign(signal) {
  const initial = { inputs: [{ key: 0, distribution: "uniform" }], pairs: [] };
  const { draft, keep, discard } = remembered("new campaign", initial);
  const editor = inputsEditor(draft.inputs, draft.pairs, { changed: keep }, signal);
  const messages = h("div.stack");
  const create = mainAction("Create the campaign", messages, async () => {
    fill(messages);
    const { id } = await post("/v1/campaigns", { ...settingsOf(draft), ...(await editor.read()) });
    discard();
    location.hash = `/campaigns/${id}`;
  });
  const sides = { above: "Above it", below: "At or below it" };
  const further = folded(
    "A failure probability as the goal, and the seed",
    h(
      "div.stack",
      note("With a threshold, the runs after a pilot are placed where they decide how often it is passed."),
      h(
        "div.fields",
        bound(draft, "threshold", "Threshold", { api: "goal goal.threshold" }),
        bound(draft, "output", "Goal's output", { api: "goal.output", placeholder: "The only one" }),
        bound(draft, "side", "Failure is", { options: sides }),
        bound(draft, "seed", "Seed", { api: "seed", placeholder: "0" }),
      ),
    ),
  );
  further.open = Boolean(draft.threshold || draft.seed);
  const form = asForm(
    card(
      null,
      h(
        "div.fields",
        bound(draft, "name", "Campaign's name", { api: "name", wide: true }),
        bound(draft, "outputs", "Outputs", {
          api: "outputs",
          wide: true,
          placeholder: "Such as stress, mass",
        }),
      ),
    ),
    card("Inputs", note("What is uncertain, and how. A unit is only a label."), editor.element),
    card(null, further),
    note("The inputs and outputs cannot be changed later."),
    messages,
    h("div.row", forWriters(create)),
  );
  form.oninput = keep;
  return [heading("New campaign", "Name your simulator's inputs and outputs."), form];
}

// Any generator's points: a look at them, and the file.

import { card, h, heading, note } from "../dom.js";
import { live } from "../form.js";
import { design, designFields, pointFiles, storedGenerators } from "./design.js";
import { axes, axisFields, project } from "./projection.js";

export async function points(signal) {
  const fields = ["Design", ...designFields(await storedGenerators(signal)), "Projection", ...axisFields(2)];
  const { element, place, values } = live(fields, signal, (values, place, signal) => {
    const stated = design(values);
    return project(place, stated, axes(values, stated.dimension), signal, { shape: "tall" });
  });
  return [
    heading("Points", "The same URL gives the same points for ever."),
    h(
      "div.columns.top",
      h(
        "div.stack",
        card(null, element),
        card("File", note("Every point, in every dimension."), pointFiles(values)),
      ),
      card(null, place),
    ),
  ];
}

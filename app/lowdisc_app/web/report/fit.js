// How far a surrogate can be trusted for one output: the verdict, and predicted against observed.

import { chart } from "../chart.js";
import { h, note } from "../dom.js";
import { count, figure } from "../format.js";
import { part, percent } from "./figures.js";

const GRADES = {
  good: ["Good fit", ""],
  rough: ["Rough fit", "Trust the large effects, but not the small ones or the tails. More runs may help."],
  poor: [
    "Poor fit",
    "Do not rely on the figures below. Add runs, or look for noise, or for an input that is missing.",
  ],
  unchecked: ["Not checked", "No held-out run shows whether the figures below are right."],
  checking: ["Being checked", "Wait for the verdict before you rely on the figures below."],
};
// The service calls no fit good that explains less, or that fewer runs have checked.
export const GOOD = 0.95;
const FEWEST_FOR_GOOD = 10;

export const gradeBadge = ({ grade }) => h(`strong.grade.${grade}`, GRADES[grade][0]);

/** The unexplained share of the variance: its best estimate and its greatest. Undefined if it is not known. */
export function unexplained({ explained, expected }) {
  const shares = [explained, expected].filter((share) => share != null).map((share) => 1 - share);
  return shares.length ? [shares[0], Math.max(...shares)] : undefined;
}

export function verdict(check) {
  const { grade, explained, expected, observed } = check;
  const sentences = [
    explained != null &&
      `At runs that it was not given, the surrogate explains ${percent(explained)} of the variance.`,
    explained == null &&
      expected != null &&
      `By its own estimate, the surrogate explains ${percent(expected)} of the variance.`,
    expected != null &&
      expected < Math.min(explained, GOOD) &&
      `But at new points, expect only about ${percent(expected)}.`,
    explained != null &&
      expected >= GOOD &&
      explained < GOOD &&
      `Its own estimate is ${percent(expected)}, but that is unconfirmed, and leaves out any noise.`,
    explained != null && observed.length < FEWEST_FOR_GOOD && `Only ${observed.length} runs check it.`,
    observed.length > 0 && explained == null ? "This output is the same in every run." : GRADES[grade][1],
  ];
  return h(`p.verdict.${grade}`, gradeBadge(check), " ", sentences.filter(Boolean).join(" "));
}

function outlook({ gain, estimated_error: error }) {
  return gain.error_at_more < 0.9 * error
    ? ` With ${count(gain.more_runs)} runs the error may fall by ${percent(1 - gain.error_at_more / error)}.`
    : " The last doubling of the runs has gained little, which noise would explain.";
}

/** `description` says how the runs were held out, and `reported` is the output in a campaign's report. */
export function predictedAgainstObserved(name, check, description, reported) {
  const { observed, predicted } = check;
  const values = [...observed, ...predicted];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const picture =
    observed.length > 0 &&
    chart(
      {
        x: { title: `observed ${name}`, values },
        y: { title: `predicted ${name}`, values },
        shape: "square",
        label: `Predicted against observed ${name}, at ${observed.length} held-out runs`,
      },
      (pen) => [
        pen.line(
          [low, high].map((end) => [end, end]),
          "guide",
        ),
        observed.map((value, i) => pen.dot(value, predicted[i])),
      ],
    );
  if (picture) picture.classList.add(check.grade);
  return part(
    "Predicted against observed",
    picture,
    note(
      picture && "A perfect surrogate has every dot on the line. ",
      description,
      picture && ` The typical miss (root mean square) is ${figure(check.error, 2)}.`,
      reported?.gain && ["rough", "poor"].includes(check.grade) && outlook(reported),
    ),
  );
}

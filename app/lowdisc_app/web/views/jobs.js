// The latest jobs, kept up to date, and one job.

import { get, pause, url } from "../api.js";
import { attempt, card, fill, h, heading, link, note } from "../dom.js";
import { live } from "../form.js";
import { duration, json, provenance, shortId, when } from "../format.js";
import { table } from "../table.js";
import { badge, cancelButton, resultRoute, unfinished, watch } from "../watch.js";

const LATEST = 100;
const STATES = {
  "": "Any",
  queued: "Queued",
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
};

const columns = (messages) => [
  ["Job", (job) => link(`jobs/${job.id}`, shortId(job.id))],
  ["Kind", (job) => job.kind],
  ["State", badge],
  [
    "",
    (job) =>
      unfinished(job)
        ? cancelButton(job, messages)
        : job.result && link(resultRoute(job) ?? `jobs/${job.id}`, "Result"),
  ],
  ["Progress", (job) => unfinished(job) && h("progress")],
  ["Time", (job) => duration(job.seconds), "number"],
  ["Device", (job) => job.device?.toUpperCase()],
  ["Owners", (job) => job.owners.join(", ")],
  ["Created", (job) => when(job.created_at)],
];

/** Redraws only when more than the progress has changed, so that a button stays under the pointer. */
function show(place, { items, next }, messages) {
  const states = JSON.stringify(items.map(({ progress, seconds, ...job }) => job));
  if (place.firstChild?.states !== states) {
    const shown = items.length ? table(columns(messages), items) : h("p.empty", "There are no such jobs.");
    fill(place, Object.assign(shown, { states }), next && note(`These are the latest ${LATEST}.`));
  }
  place.querySelectorAll("tbody tr").forEach((row, index) => {
    row.querySelector("progress")?.setAttribute("value", items[index].progress);
    fill(row.querySelector(".number"), duration(items[index].seconds));
  });
}

export function jobs(signal) {
  const messages = h("div.stack");
  const { element, place } = live(
    [{ name: "state", label: "State", options: STATES }],
    signal,
    async ({ state }, place, signal) => {
      while (!signal.aborted) {
        if (!document.hidden)
          await attempt(place, async () =>
            show(place, await get(url("/v1/jobs", { state, limit: LATEST }), signal), messages),
          );
        await pause(1);
      }
    },
  );
  return [
    heading("Jobs", "What the workers are doing, and what they have done."),
    messages,
    card(null, element, place),
  ];
}

export async function job(signal, id) {
  const [first, place, result] = [await get(`/v1/jobs/${id}`, signal), h("div.stack"), h("div.stack")];
  attempt(place, async () => {
    const last = await watch(place, first, signal);
    if (resultRoute(last)) fill(result, link(resultRoute(last), `Open the ${last.kind}`));
    else if (last.result) fill(result, h("pre", json(last.result)));
  });
  return [heading(`Job: ${first.kind}`, provenance(first)), card(null, place, result)];
}

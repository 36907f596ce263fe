// Following a job until it ends, and cancelling it.

import { get, pause, post } from "./api.js";
import { action, alert, fill, h, link, note } from "./dom.js";
import { duration, shortId } from "./format.js";
import { copyButton, curl } from "./transfer.js";

const VIEWS = { generator: "generators", surrogate: "surrogates", study: "studies" };

export const unfinished = (job) => job.state === "queued" || job.state === "running";
export const badge = (job) => h(`span.badge.${job.state}`, job.state);
export const resultRoute = (job) => job.result && VIEWS[job.kind] && `${VIEWS[job.kind]}/${job.result.id}`;

export function cancelButton(job, place) {
  return action("Cancel", place, async () => {
    const after = await post(`/v1/jobs/${job.id}/cancel`);
    fill(
      place,
      unfinished(after) && note("You have left this job. It goes on for the others who asked for it."),
    );
  });
}

/** Shows the job in `place` while it runs, and returns it once it has ended. */
export async function watch(place, job, signal) {
  const [status, bar, messages, outage] = [h("div.row"), h("progress"), h("div.stack"), h("div.stack")];
  const cancel = cancelButton(job, messages);
  fill(place, h("div.row.spread", status, cancel), bar, messages, outage);
  for (;;) {
    const details = [`${Math.floor(100 * job.progress)}%`, duration(job.seconds), job.device?.toUpperCase()];
    if (unfinished(job) && job.names.length) details.push(`will be named ${job.names.join(", ")}`);
    fill(
      status,
      badge(job),
      note(details.filter(Boolean).join(" · "), " · ", link(`jobs/${job.id}`, `job ${shortId(job.id)}`)),
    );
    bar.value = job.progress;
    if (!unfinished(job)) break;
    try {
      job = await get(`/v1/jobs/${job.id}?wait=0.5`, signal);
      fill(outage);
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
      fill(outage, alert(`${error.message} Trying again.`)); // A job outlives a restart.
      await pause(2);
    }
  }
  cancel.hidden = bar.hidden = true;
  fill(messages, job.error && alert(job.error));
  return job;
}

/**
 * Buttons that post `body()` as a job, or copy that call. Success leads to the result.
 * The body must carry all that the user asked for, since the form may change or close while the job runs.
 */
export function launcher(label, path, body, signal) {
  const [place, command] = [h("div.stack"), h("div.stack")];
  const start = action(label, place, async () => {
    const job = await watch(place, await post(path, body(), signal), signal);
    if (job.result && !signal.aborted) location.hash = `/${resultRoute(job)}`;
  });
  start.classList.add("primary");
  const copy = copyButton(command, () => curl(`${path}?wait=300`, { body: body() }));
  return h("div.stack", h("div.row", start, copy), place, command);
}

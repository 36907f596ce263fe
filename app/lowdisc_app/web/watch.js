// Starting a job, following it until it ends, and cancelling it.

import { get, pause, post } from "./api.js";
import { action, alert, fill, forWriters, h, link, load, mainAction, note } from "./dom.js";
import { duration, roughly, shortId } from "./format.js";
import { copyButton, curl } from "./transfer.js";

// For each kind of job, the section that shows its result.
const VIEWS = {
  generator: "generators",
  surrogate: "surrogates",
  report: "reports",
  study: "studies",
  integral: "integrals",
  ranking: "rankings",
};

export const unfinished = (job) => job.state === "queued" || job.state === "running";
export const badge = (job) => h(`span.badge.${job.state}`, job.state);
export const resultRoute = (job) => job.result && VIEWS[job.kind] && `${VIEWS[job.kind]}/${job.result.id}`;
export const resultLink = (job) => resultRoute(job) && link(resultRoute(job), `Open the ${job.kind}`);

/** How long a job has computed and, until it ends, how long it is expected to. */
export function timing(job) {
  if (!unfinished(job) || job.estimated_seconds == null) return duration(job.seconds);
  return `${duration(job.seconds)} of ${job.open_ended ? "perhaps" : "about"} ${roughly(job.estimated_seconds)}`;
}

export function cancelButton(job, place) {
  const cancel = action("Cancel", place, async () => {
    const after = await post(`/v1/jobs/${job.id}/cancel`);
    fill(
      place,
      unfinished(after) && note("You have left this job. It goes on for the others who asked for it."),
    );
  });
  return forWriters(cancel);
}

/** Shows the job in `place` while it runs, and returns it once it has ended. */
export async function watch(place, job, signal) {
  const [state, details] = [h("span", { role: "status" }), h("span")];
  const [bar, messages, outage] = [h("progress", { ariaLabel: "Progress" }), h("div.stack"), h("div.stack")];
  const cancel = cancelButton(job, messages);
  const status = h("div.row", state, note(link(`jobs/${job.id}`, `job ${shortId(job.id)}`), details));
  fill(place, h("div.job", status, cancel), note(job.description), bar, messages, outage);
  for (;;) {
    const naming = unfinished(job) && job.names.length && `will be named ${job.names.join(", ")}`;
    const parts = [
      `${Math.floor(100 * job.progress)}%`,
      timing(job),
      job.device?.toUpperCase(),
      job.stage,
      naming,
    ];
    fill(
      details,
      parts.filter(Boolean).map((part) => ` · ${part}`),
    );
    if (state.textContent !== job.state) fill(state, badge(job));
    bar.value = job.progress;
    if (!unfinished(job)) break;
    try {
      job = await get(`/v1/jobs/${job.id}?wait=0.5`, signal);
      fill(outage);
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
      if (!outage.firstChild) fill(outage, alert(`${error.message} Trying again.`)); // A job outlives a restart.
      await pause(2);
    }
  }
  // The bar keeps its room, so that the Cancel of a job below does not move.
  bar.style.visibility = "hidden";
  cancel.replaceWith(resultLink(job) || "");
  fill(messages, job.error && alert(job.error));
  return job;
}

/** Posts a job and gives its result. It shows in `place` unless it is quick. */
export async function outcome(path, body, place, signal) {
  let job = await post(`${path}?wait=1`, body, signal);
  if (unfinished(job)) job = await watch(place, job, signal);
  if (!job.result) throw new Error(job.error ?? "The job was cancelled.");
  return job.result;
}

/** The ids of the jobs that a button started in this tab, and whose end the user has not seen. */
function pendingJobs(label) {
  const key = `jobs ${location.hash.split("?")[0]} ${label}`;
  const all = () => JSON.parse(sessionStorage.getItem(key)) ?? [];
  const keep = (ids) => sessionStorage.setItem(key, JSON.stringify(ids));
  return { all, add: (id) => keep([...all(), id]), drop: (id) => keep(all().filter((one) => one !== id)) };
}

/**
 * Buttons that post `body()` as a job, or copy that call. The success of the last one started leads to its result.
 * The body must carry all that the user asked for, since the form may change or close while the job runs.
 */
export function launcher(label, path, body, signal) {
  const [messages, jobs, command] = [h("div.stack.momentary"), h("div.stack"), h("div.stack")];
  const pending = pendingJobs(label);
  let latest;

  function follow(id, known) {
    const place = jobs.appendChild(h("div.stack.tight"));
    load(place, async () => {
      try {
        const job = await watch(place, known ?? (await get(`/v1/jobs/${id}`, signal)), signal);
        signal.throwIfAborted();
        pending.drop(id);
        place.classList.add("ended");
        if (id === latest && !job.error && resultRoute(job)) location.hash = `/${resultRoute(job)}`;
      } catch (error) {
        if (error.status !== 404) throw error;
        pending.drop(id); // Its record has expired.
      }
    });
  }

  const start = mainAction(label, messages, async () => {
    fill(messages);
    for (const ended of jobs.querySelectorAll(".ended")) ended.remove();
    const job = await post(path, await body());
    latest = job.id;
    if (pending.all().includes(job.id)) return;
    pending.add(job.id);
    follow(job.id, job);
  });
  for (const id of pending.all()) follow(id);
  const copy = copyButton(command, async () => curl(`${path}?wait=300`, { body: await body() }));
  return h("div.stack", h("div.row", forWriters(start), copy), messages, jobs, command);
}

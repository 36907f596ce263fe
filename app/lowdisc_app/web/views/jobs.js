// The latest jobs, kept up to date, and one job.
//
// A row never moves by itself, or a click on Cancel could land on another job. So every row has the same size,
// new jobs wait behind a button, and messages float over the page.

import { get, pause, url } from "../api.js";
import { attempt, card, fill, h, heading, link, load, note } from "../dom.js";
import { live } from "../form.js";
import { json, provenance, several, shortId, when, words } from "../format.js";
import { head, row } from "../table.js";
import { badge, cancelButton, resultLink, resultRoute, timing, unfinished, watch } from "../watch.js";

const LATEST = 100;
const STATES = {
  "": "Any",
  queued: "Queued",
  running: "Running",
  succeeded: "Succeeded",
  failed: "Failed",
  cancelled: "Cancelled",
};

const line = (selector, ...parts) => {
  const text = parts.filter(Boolean).join(" · ");
  return h(selector, { title: text }, text);
};

const COLUMNS = [
  [
    "Job",
    (job) => [
      h("div", link(`jobs/${job.id}`, words(job.kind)), " ", h("code.id", shortId(job.id))),
      line("div.note", job.description),
    ],
  ],
  ["State", () => [h("div.state"), h("div.doing")]],
  ["Time", (job) => [h("div.time"), line("div.note", when(job.created_at), job.owners.join(", "))]],
  ["Action", () => null],
];

/** A job's row, and a function that brings it up to date while keeping its links and its button. */
function jobRow(first, messages) {
  const element = row(COLUMNS, first);
  const [state, doing, time] = [".state", ".doing", ".time"].map((part) => element.querySelector(part));
  const shown = { element, update };
  function update(job) {
    const progress = job.state === "running" && h("progress", { value: job.progress, ariaLabel: "Progress" });
    fill(state, badge(job), progress);
    fill(doing, line("div.note", job.stage ?? job.error?.replaceAll("`", "")));
    fill(time, [timing(job), job.device?.toUpperCase()].filter(Boolean).join(" · "));
    if (!shown.job || unfinished(job) !== unfinished(shown.job)) {
      const result = job.result && link(resultRoute(job) ?? `jobs/${job.id}`, "Result");
      const focused = element.lastChild.contains(document.activeElement);
      fill(element.lastChild, unfinished(job) ? cancelButton(job, messages) : result);
      if (focused) element.querySelector("a").focus();
    }
    shown.job = job;
  }
  update(first);
  return shown;
}

async function follow(state, place, news, messages, signal) {
  const trouble = h("div.stack");
  let rows = new Map();

  function draw({ items, next }) {
    rows = new Map(items.map((job) => [job.id, jobRow(job, messages)]));
    const body = h(
      "tbody",
      [...rows.values()].map(({ element }) => element),
    );
    fill(
      place,
      items.length ? h("table.jobs", head(COLUMNS), body) : h("p.empty", "There are no such jobs."),
      next && note(`These are the latest ${LATEST}.`),
      h("div.floating", messages, trouble),
    );
  }

  async function refresh(first) {
    const latest = await get(url("/v1/jobs", { state, limit: LATEST }), signal);
    if (first || (!rows.size && latest.items.length)) draw(latest);
    const listed = new Map(latest.items.map((job) => [job.id, job]));
    const fresh = latest.items.filter(({ id }) => !rows.has(id)).length;
    fill(news, `Show ${several(fresh, "new job")}`);
    news.style.visibility = fresh ? "" : "hidden";
    news.onclick = () => {
      draw(latest);
      news.style.visibility = "hidden";
      place.querySelector("a")?.focus();
    };
    for (const [id, { job, update }] of rows) {
      // One that has left the list keeps its row.
      const now = listed.get(id) ?? (unfinished(job) && (await get(`/v1/jobs/${id}`, signal)));
      if (now && (unfinished(now) || now.state !== job.state)) update(now);
    }
    fill(trouble);
  }

  await refresh(true);
  for (await pause(1); !signal.aborted; await pause(1))
    if (!document.hidden) await attempt(trouble, refresh, () => {});
}

export function jobs(signal) {
  const [messages, news] = [h("div.stack"), h("button.primary", { style: "visibility: hidden" })];
  const { element, place } = live(
    [{ name: "state", label: "State", options: STATES }],
    signal,
    ({ state }, place, signal) => follow(state, place, news, messages, signal),
  );
  return [
    heading("Jobs", "What the workers are doing, and what they have done."),
    card(null, h("div.toolbar", element, news), place),
  ];
}

export async function job(signal, id) {
  const [first, place, result] = [await get(`/v1/jobs/${id}`, signal), h("div.stack"), h("div.stack")];
  load(place, async () => {
    const last = await watch(place, first, signal);
    if (last.result && !resultLink(last)) fill(result, h("pre", json(last.result)));
  });
  return [heading(`Job: ${words(first.kind)}`, provenance(first)), card(null, place, result)];
}

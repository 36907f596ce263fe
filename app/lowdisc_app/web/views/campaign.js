// One campaign: handing out its runs, taking their results, and its reports.

import { call, caller, get, pause, post, url } from "../api.js";
import { described, withUnit } from "../distributions.js";
import { action, asForm, attempt, card, facts, fill, h, heading, link, mainAction, note } from "../dom.js";
import { choices, form, live } from "../form.js";
import { count, figure, provenance, several, when } from "../format.js";
import { removal } from "../names.js";
import { whole } from "../numbers.js";
import { inputTable } from "../report/document.js";
import { report } from "../report/view.js";
import { listing, pager, table } from "../table.js";
import { saveBlob } from "../transfer.js";
import { dropZone, upload } from "../upload.js";
import { launcher, watch } from "../watch.js";
import { newCampaign } from "./campaigns.js";

const SCREENFUL = 20;
const POLLING_SECONDS = 5;
// The service makes no report from fewer.
const FEWEST_RUNS = 4;
const STATES = { "": "All", pending: "Pending", failed: "Failed", done: "Done" };
const BADGES = { done: "succeeded", pending: "running", failed: "failed", planned: "queued" };
const CONTENTS = { results: "Results of these runs", correction: "Corrections", add: "Runs of my own" };

/** Saves the runs from `start` on that are in a state, or all, as CSV with a column for each output. */
async function saveRuns({ id, name }, state, start = 0) {
  const parts = [];
  for (let query = url("", { format: "csv", state, start }); query;) {
    const response = await call(`/v1/campaigns/${id}/runs${query}`);
    const text = await response.text();
    parts.push(parts.length ? text.slice(text.indexOf("\n") + 1) : text);
    query = response.headers.get("Link")?.match(/<(.*)>/)[1];
  }
  // Without the mark, a spreadsheet garbles names that are not ASCII. With it, simple scripts miss the first.
  const mark = /[^\0-\x7f]/.test(parts[0]) ? "\ufeff" : "";
  saveBlob(new Blob([mark, ...parts], { type: "text/csv" }), `${name} ${state || "all"} runs.csv`);
}

/** As `lowdisc run` would make. After a goal's pilot, small batches need the fewest runs. */
function usualCount({ goal, inputs, done }) {
  if (!goal) return Math.max(32, 10 * inputs.length);
  const pilot = goal.pilot ?? Math.max(16, 4 * inputs.length);
  return Math.max(4, pilot - done);
}

function handingOut(one, refresh, signal) {
  const { element, values } = form([{ name: "count", label: "New runs", value: String(usualCount(one)) }]);
  const place = h("div.stack");
  const placing = `placing ${one.id}`;
  const take = mainAction("Download new runs", place, async () => {
    fill(place);
    sessionStorage.removeItem(placing);
    const ask = () =>
      post(`/v1/campaigns/${one.id}/runs?wait=0`, { count: whole(values().count, "New runs") });
    let answer = await ask();
    // For a goal, a job places the runs first.
    while (!answer.runs) {
      sessionStorage.setItem(placing, "yes");
      const { state } = await watch(place, answer, signal);
      sessionStorage.removeItem(placing);
      if (state !== "succeeded") return;
      answer = await ask();
    }
    const [first, last] = [answer.runs[0].run, answer.runs.at(-1).run];
    await saveRuns(one, "pending", first);
    fill(place, h("p.advice", { role: "status" }, `Runs ${first} to ${last} are yours to make.`));
    await refresh();
  });
  if (sessionStorage.getItem(placing)) take.onclick(); // After a reload, this joins the same job.
  return asForm(
    note("A CSV file with one row a run, and empty columns for the outputs."),
    element,
    h("div.row", take),
    place,
  );
}

function takingResults(one, refresh) {
  const [place, content] = [h("div.stack"), h("select", { ariaLabel: "The file has" }, choices(CONTENTS))];
  const send = (file) =>
    attempt(place, async () => {
      const path = url(
        `/v1/campaigns/${one.id}/results`,
        content.value === "results" ? {} : { [content.value]: true },
      );
      // Results are dear, so their upload goes on if the user leaves the view.
      const { recorded, failed } = await upload(path, file, place).catch((error) => {
        const option = (_, name) => `“${CONTENTS[name]}”`;
        error.message = error.message
          .replace(/^results: /, `“${file.name}”: `)
          .replace(/(?:a )?`(correction|add)`/, option);
        throw error;
      });
      const stored = recorded
        ? `${several(recorded, "result")} stored.`
        : "These results were stored already.";
      fill(
        place,
        h("p.advice", { role: "status" }, stored, failed > 0 && ` Failed so far: ${count(failed)}.`),
      );
      content.value = "results";
      await refresh();
    });
  return [
    note(
      "CSV or xlsx, with the column “run” and each output. An empty output means a failed run, so leave out runs that are still going.",
    ),
    dropZone("Choose a file of results", send),
    h("div.fields", h("label.wide", "The file has", content)),
    place,
  ];
}

/** Fills `place` with the runs in a state, a screenful at a time. */
async function showRuns(one, state, place, signal) {
  const result = ({ state, y }, name) => figure(y?.[name], 6) ?? (state === "failed" && "none");
  const columns = [
    ["Run", ({ run }) => String(run)],
    ["State", ({ state }) => h(`span.badge.${BADGES[state]}`, state)],
    ...one.outputs.map((name) => [name, (run) => result(run, name), "number"]),
    ...one.inputs.map((input) => [withUnit(input), ({ x }) => figure(x[input.name], 6), "number"]),
  ];
  const [messages, limit] = [h("div.stack"), state ? 2048 : SCREENFUL + 1];
  const first = pager(async (start) => {
    const { runs, next } = await get(url(`/v1/campaigns/${one.id}/runs`, { state, start, limit }), signal);
    return { items: runs, next };
  });
  async function show(wanted) {
    const { items, more } = await first(wanted);
    if (!items.length) return fill(place, h("p.empty", state ? `No run is ${state}.` : "No runs yet."));
    const further = more && action("Show more", messages, () => show(wanted + SCREENFUL));
    const download = action("Download these runs", messages, () => saveRuns(one, state));
    fill(messages);
    fill(place, table(columns, items), messages, h("div.row", further, download));
  }
  await show(SCREENFUL);
}

async function reporting(one, signal) {
  const earlier = h("div.stack");
  const columns = [
    ["Earlier reports", ({ id, created_at }) => link(`reports/${id}`, when(created_at))],
    ["Runs done", ({ done }) => count(done), "number"],
  ];
  await listing(earlier, "/v1/reports", { columns, keep: ({ campaign }) => campaign === one.id, signal });
  const body = async () => {
    if ((await get(`/v1/campaigns/${one.id}/status`)).done < FEWEST_RUNS)
      throw new Error(`A report needs the results of at least ${FEWEST_RUNS} runs.`);
    return {};
  };
  return [
    note("From the results so far. You can go on with more runs afterwards."),
    launcher("Make the report", `/v1/campaigns/${one.id}/reports`, body, signal),
    earlier,
  ];
}

export async function campaign(signal, id) {
  if (id === "new") return newCampaign(signal);
  const one = await get(`/v1/campaigns/${id}`, signal);
  const counts = h("div", { role: "status" });
  const runs = live([{ name: "state", label: "Show", options: STATES }], signal, ({ state }, ...view) =>
    showRuns(one, state, ...view),
  );
  const showCounts = ({ done, pending, failed }) =>
    fill(counts, facts({ Done: count(done), Pending: count(pending), Failed: count(failed) }));
  let [known, asked] = [one, 0];
  async function refresh() {
    const turn = ++asked;
    const status = await get(`/v1/campaigns/${one.id}/status`, signal);
    if (turn < asked) return; // A later answer may have overtaken this one.
    if (["done", "pending", "failed"].every((name) => status[name] === known[name])) return;
    showCounts((known = status));
    runs.refresh();
  }
  showCounts(one);
  // Other machines may send results too. The header tells of an outage.
  (async () => {
    while (!(await pause(POLLING_SECONDS)) && !signal.aborted) await refresh().catch(() => {});
  })();

  const allowed =
    caller.role === "admin" || (caller.role !== "read-only" && (one.owners?.includes(caller.name) ?? true));
  const refusal = note(`Only ${one.owners?.join(", ") ?? "its owner"} and admins can do this.`);
  const afterResults = () => refresh().then(runs.refresh);
  const inputs = one.inputs.map((input) => ({ label: withUnit(input), distribution: described(input) }));
  return [
    heading(one.name, provenance(one), allowed && removal("campaigns", one)),
    card(null, counts),
    h(
      "div.steps",
      card("1. Get runs", allowed ? handingOut(one, refresh, signal) : refusal),
      card("2. Drop in their results", allowed ? takingResults(one, afterResults) : refusal.cloneNode(true)),
      card("3. Read the report", await reporting(one, signal)),
    ),
    card("Runs", runs.element, runs.place),
    card("Inputs", inputTable(inputs, one.correlation), note(`Outputs: ${one.outputs.join(", ")}.`)),
  ];
}

export async function campaignReport(signal, id) {
  const study = await get(`/v1/reports/${id}`, signal);
  const surrogate = await get(`/v1/surrogates/${study.surrogate}`, signal);
  const title = `Report on ${study.name}`;
  const links = [
    link(`campaigns/${study.campaign}`, "Its campaign"),
    " · ",
    link(`surrogates/${surrogate.id}`, "Its surrogate"),
  ];
  return [
    heading(title, [`From the runs as of ${when(study.created_at)} · `, links]),
    await report(title, surrogate, study, signal),
  ];
}

// Gathering what a report shows: the validation, the summary and the slices. The first two are jobs.

import { caller, get, pause, url } from "../api.js";
import { action, fill, forWriters, h, note } from "../dom.js";
import { outcome } from "../watch.js";
import { reworded } from "../wording.js";
import { slicer, usualInputs } from "./slices.js";
import { indices, ofOutput } from "./subject.js";

// Up to so many outputs are validated together, so that choosing others starts no new job.
const VALIDATED_TOGETHER = 32;
// A surrogate of more values than this is fitted again only if the user asks.
const CHECKED_UNASKED = 8192;
const UNDER_WAY = "The surrogate is being checked against runs that it was not given.";
const NOT_MADE = "A read-only key cannot start that; it appears once another user has opened this report.";

/** The stored result of this request about a surrogate, if it is among the latest. */
async function stored(collection, { surrogate, problem, ...options }, signal) {
  const { items } = await get(url(`/v1/${collection}`, { limit: 1000 }), signal);
  for (const { id } of items.filter((one) => one.surrogate === surrogate)) {
    const one = await get(`/v1/${collection}/${id}`, signal);
    const same = ([name, value]) => JSON.stringify(one.request[name]) === JSON.stringify(value);
    if (Object.entries(options).every(same)) return one;
  }
}

/** `result`, or else `lack`: the reason why there is none. The rest of the report does without it. */
async function obtain(collection, body, { place, signal, unasked = true }) {
  const reader = caller.role === "read-only";
  if (reader || !unasked) {
    const lack = reader ? NOT_MADE : "That would fit it again, which you can ask for above.";
    return { result: await stored(collection, body, signal), lack };
  }
  const own = place.appendChild(h("div.stack.tight"));
  try {
    // After a reload, the same request joins the same job.
    return { result: await outcome(`/v1/${collection}`, body, own, signal) };
  } catch (error) {
    if (signal.aborted || error.passing || error.status === 401) throw error;
    return { lack: reworded(error.message.replace(/^surrogate: /, "")) };
  } finally {
    own.remove();
  }
}

/** What is known of an output without a validation: the fit's own indices, if it has them by output. */
function unchecked(surrogate, output) {
  const { sensitivity: all, outputs } = surrogate;
  const usable = all?.names && (outputs === 1 || Array.isArray(all.main[0]));
  const own = (name) => [name, ofOutput(surrogate, all[name], output)];
  const fields = ["main", "total", "main_interval", "total_interval"];
  const sensitivity = usable && { names: all.names, ...Object.fromEntries(fields.map(own)) };
  return { grade: "unchecked", observed: [], predicted: [], sensitivity };
}

async function validation(surrogate, outputs, { place, signal }) {
  const body = {
    surrogate: surrogate.id,
    outputs: surrogate.outputs <= VALIDATED_TOGETHER ? indices(surrogate.outputs) : outputs,
    problem: surrogate.request.values?.problem,
  };
  const asked = `check ${surrogate.id}`;
  const small = surrogate.n * Math.min(surrogate.outputs, 16) <= CHECKED_UNASKED;
  const unasked = Boolean(small || body.problem || sessionStorage.getItem(asked));
  const found = await obtain("validations", body, { place, signal, unasked });
  if (!found.result && !unasked) {
    const ask = action("Check it", place, () => {
      sessionStorage.setItem(asked, "yes");
      dispatchEvent(new Event("changed"));
    });
    place.append(h("div.row", forWriters(ask), note("This takes a few times as long as the fit did.")));
  }
  return found;
}

/** A campaign's report has its figures already, unless others are wanted. */
function summary({ surrogate, study, outputs: names }, { outputs, quantiles, thresholds }, context) {
  const own = study && outputs.map((k) => study.outputs[names[k]]);
  const levels = own?.map((one) => [
    one.quantiles.map((q) => q.probability),
    one.exceedance.map((p) => p.threshold),
  ]);
  if (JSON.stringify(levels) === JSON.stringify(thresholds.map((list) => [quantiles, list])))
    return { result: { confidence: study.confidence, outputs: own } };
  return obtain("summaries", { surrogate: surrogate.id, outputs, quantiles, thresholds }, context);
}

async function gathered(subject, options, slice, summarised, checked) {
  const { surrogate, study } = subject;
  const chosen = [];
  for (const [i, output] of options.outputs.entries()) {
    const own = unchecked(surrogate, output);
    const check = checked
      ? (checked.result?.outputs.find((one) => one.output === output) ?? own)
      : { ...own, grade: "checking", sensitivity: undefined };
    const along = options.along ?? usualInputs(subject, check.sensitivity ?? own.sensitivity);
    chosen.push({
      output,
      check,
      curves: await Promise.all(along.map(slice)),
      summary: summarised.result?.outputs[i],
    });
  }
  // A campaign chooses its runs itself, and may crowd them on purpose.
  const spread = surrogate.campaign ? [] : (checked?.result?.mismatches ?? []);
  const lacking = summarised.result
    ? []
    : [`The outputs' distributions are not computed. ${summarised.lack}`];
  const otherwise = checked
    ? `The surrogate is not checked against held-out runs. ${checked.lack}`
    : UNDER_WAY;
  return {
    chosen,
    description: checked?.result?.description ?? otherwise,
    confidence: summarised.result?.confidence,
    central: !options.point,
    notes: [...((study ?? checked?.result)?.notes ?? []), ...spread, ...lacking],
  };
}

/**
 * What `reportDocument` takes: first without the validation, if that is slow, and then whole. Jobs show in `place`.
 * `options` has `outputs`, `quantiles` and `thresholds`, and may have `along` and `point` for the slices.
 */
export async function* findings(subject, options, place, signal) {
  fill(place);
  const slice = slicer(subject, options.point ?? subject.inputs.map(({ centre }) => centre), signal);
  const summarising = summary(subject, options, { place, signal });
  const checking = validation(subject.surrogate, options.outputs, { place, signal });
  const [summarised, early] = await Promise.all([summarising, Promise.race([checking, pause(1)])]);
  if (!early) yield gathered(subject, options, slice, summarised);
  yield gathered(subject, options, slice, summarised, await checking);
}

// Taking a result elsewhere: as a file, or as a curl command.

import { call, key } from "./api.js";
import { action, fill, h, note } from "./dom.js";

// A link cannot carry the key's header, so a file passes through the browser's memory.
const MOST_MEBIBYTES = 512;

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The command for a GET into `file`, or a POST of `body`. It names the key's variable, never the key. */
export function curl(path, { file, body }) {
  const parts = [
    `curl --fail ${quoted(location.origin + path)}`,
    key.get() && '-H "Authorization: Bearer $LOWDISC_KEY"',
    file && `-o ${quoted(file)}`,
    body && `-d ${quoted(JSON.stringify(body))}`,
  ];
  return parts.filter(Boolean).join(" \\\n  ");
}

/** A button that shows a command in `place`, and copies it. */
export function copyButton(place, command) {
  return action("Copy curl", place, () => {
    const shown = h("pre.command", command());
    fill(place, shown);
    getSelection().selectAllChildren(shown);
    // navigator.clipboard is missing on plain HTTP, which is how a lab often serves this page.
    if (!document.execCommand("copy")) return;
    getSelection().removeAllRanges();
    place.append(note("Copied.", key.get() && " Set LOWDISC_KEY to your key before you run it."));
  });
}

async function save({ path, file }) {
  let received = 0;
  const [response, stop] = [await call(path), new AbortController()];
  const limit = new TransformStream({
    transform(chunk, stream) {
      received += chunk.length;
      if (received > MOST_MEBIBYTES << 20) stop.abort();
      stream.enqueue(chunk);
    },
  });
  const blob = await new Response(response.body.pipeThrough(limit, { signal: stop.signal }))
    .blob()
    .catch(() => {
      const cause = stop.signal.aborted ? `is over this page's limit of ${MOST_MEBIBYTES} MiB` : "broke off";
      throw new Error(`The download ${cause}. Copy its curl command instead.`);
    });
  const href = URL.createObjectURL(blob);
  h("a", { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A choice of formats, to download or to copy. `locate(format)` gives the `path` and the `file`. */
export function downloads(formats, locate) {
  const place = h("div.stack");
  const options = Object.entries(formats).map(([value, label]) => h("option", { value }, label));
  const choice = h("select", { ariaLabel: "Format", onchange: () => fill(place) }, options);
  const download = action("Download", place, () => {
    fill(place);
    return save(locate(choice.value));
  });
  const copy = copyButton(place, () => {
    const { path, file } = locate(choice.value);
    return curl(path, { file });
  });
  return h("div.stack", h("div.row", choice, download, copy), place);
}

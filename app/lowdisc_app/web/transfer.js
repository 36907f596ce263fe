// Taking a result elsewhere: as a file, or as a curl command.

import { call, key } from "./api.js";
import { action, fill, h, note } from "./dom.js";
import { choices } from "./form.js";
import { bytes, stringify } from "./format.js";

// A link cannot carry the key's header, so a file passes through the browser's memory.
const MOST_BYTES = 512 << 20;

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// A command, a refusal, and what is said about a download, hold only for the values that they were made from.
addEventListener("input", () => document.querySelectorAll(".momentary").forEach((place) => fill(place)));

/** The command for a GET into `file`, or a POST of `body`. It names the key's variable, never the key. */
export function curl(path, { file, body }) {
  const parts = [
    `curl --fail ${quoted(location.origin + path)}`,
    key.get() && '-H "Authorization: Bearer $LOWDISC_KEY"',
    file && `-o ${quoted(file)}`,
    body && `-d ${quoted(stringify(body))}`,
  ];
  return parts.filter(Boolean).join(" \\\n  ");
}

/** A button that shows a command in `place`, and copies it. */
export function copyButton(place, command) {
  place.classList.add("momentary");
  return action("Copy curl", place, async () => {
    const shown = h("pre.command", await command());
    fill(place, shown);
    getSelection().selectAllChildren(shown);
    // navigator.clipboard is missing on plain HTTP, which is how a lab often serves this page.
    if (!document.execCommand("copy")) return;
    getSelection().removeAllRanges();
    const advice = key.get() && " Set LOWDISC_KEY to your key before you run it.";
    place.append(h("p.note", { role: "status" }, "Copied.", advice));
  });
}

export function saveBlob(blob, file) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function checkSize(size) {
  if (size > MOST_BYTES)
    throw new Error(
      `The file has about ${bytes(size)}, which is over this page's limit of ${bytes(MOST_BYTES)}. ` +
        "Copy its curl command instead.",
    );
}

/** Downloads `path` as `file`. `size` is about its bytes, since the service does not state those of text. */
async function save({ path, file, size = 0 }, place) {
  checkSize(size);
  const stop = new AbortController();
  try {
    const response = await call(path, { signal: stop.signal });
    const expected = Number(response.headers.get("Content-Length") ?? size);
    checkSize(expected);
    const [parts, reader, status] = [[], response.body.getReader(), note()];
    fill(place, status);
    for (let received = 0; ;) {
      const { value } = await reader.read().catch(() => {
        throw new Error("The download broke off. Try again, or copy its curl command.");
      });
      if (!value) break;
      parts.push(value);
      checkSize((received += value.length));
      fill(status, `Received ${bytes(received)}`, expected > 0 && ` of about ${bytes(expected)}`);
    }
    fill(place);
    saveBlob(new Blob(parts), file);
  } finally {
    stop.abort();
  }
}

/** A choice of formats, to download or to copy. `locate(format)` gives what `save` takes. */
export function downloads(formats, locate) {
  const place = h("div.stack");
  const choice = h("select", { ariaLabel: "Format" }, choices(formats));
  const download = action("Download", place, async () => save(await locate(choice.value), place));
  const copy = copyButton(place, async () => {
    const { path, file } = await locate(choice.value);
    return curl(path, { file });
  });
  return h("div.stack", h("div.row", choice, download, copy), place);
}

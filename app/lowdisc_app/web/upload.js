// Choosing or dropping a file, and sending it.

import { accepted, credentials, outage, read } from "./api.js";
import { fill, forWriters, h, note } from "./dom.js";
import { bytes } from "./format.js";

// A file that misses its target would replace the page.
for (const type of ["dragover", "drop"])
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());

/** A button that asks for a file, in a frame that one can be dropped on. Either way `onfile` gets it. */
export function dropZone(label, onfile, { accept = "" } = {}) {
  const chosen = note("or drop it here");
  const take = (file) => {
    if (!file || button.disabled) return;
    fill(chosen, `${file.name}, ${bytes(file.size)}`);
    onfile(file);
  };
  const chooser = h("input", { type: "file", accept, hidden: true });
  chooser.onchange = () => {
    take(chooser.files[0]);
    chooser.value = ""; // The same file may be chosen again, once it is mended.
  };
  const button = forWriters(h("button", { type: "button", onclick: () => chooser.click() }, label));
  const zone = h("div.drop", chooser, button, chosen);
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    zone.classList.remove("over");
    zone.dispatchEvent(new Event("input", { bubbles: true })); // As choosing one does.
    take(event.dataTransfer.files[0]);
  };
  return zone;
}

/** Posts a file, with its progress in `place`, and returns the answer. `fetch` would report no progress. */
export async function upload(path, file, place, signal) {
  signal?.throwIfAborted();
  const [bar, status] = [h("progress", { ariaLabel: "Upload" }), note(`Sending ${file.name}…`)];
  fill(place, status, bar);
  const request = new XMLHttpRequest();
  request.open("POST", path);
  for (const header of Object.entries(credentials())) request.setRequestHeader(...header);
  request.upload.onprogress = ({ loaded, total }) => Object.assign(bar, { max: total, value: loaded });
  request.upload.onload = () => {
    fill(status, `Reading ${file.name}…`);
    bar.removeAttribute("value");
  };
  signal?.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  signal?.throwIfAborted();
  fill(place);
  if (!request.status) throw outage();
  return read(await accepted(new Response(request.response, { status: request.status })));
}

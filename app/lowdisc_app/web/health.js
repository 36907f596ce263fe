// The state of the service. The event "recovered" says that it works again after an outage.

import { get } from "./api.js";
import { several } from "./format.js";

export function watchHealth(label) {
  let [down, timer] = [false, undefined];
  const checkIn = (seconds) => {
    clearTimeout(timer);
    timer = setTimeout(check, 1000 * seconds);
  };
  async function check() {
    const { workers, message } = await get("/v1/health").catch((error) => error);
    const ready = workers?.filter(({ state }) => state !== "warming");
    const gpu = ready?.some(({ device }) => device === "gpu") ? ", GPU" : "";
    label.textContent = ready ? several(ready.length, "worker") + gpu : "Not ready";
    Object.assign(label, { className: ready ? "" : "down", title: message ?? "" });
    if (down && ready) dispatchEvent(new Event("recovered"));
    down = !ready;
    checkIn(down ? 1 : 10);
  }
  addEventListener("outage", () => {
    if (!down) checkIn(1);
    down = true;
  });
  addEventListener("unavailable", () => down || checkIn(0));
  check();
}

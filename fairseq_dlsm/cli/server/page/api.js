// Requests to the server that sent this page. While it is away they wait, and the page says so.

import { $ } from "./notices.js";

const AWAY = [502, 503, 504];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let returning = null;

export const isOffline = () => !$("offline").hidden;

function showOffline(offline) {
  $("offline").hidden = !offline;
  dispatchEvent(new Event("connection"));
}

/** Wait until the server answers, and say whether it was away. */
async function untilBack() {
  while (!(await fetch("health").catch(() => null))?.ok) {
    showOffline(true);
    await pause(1000);
  }
  const wasAway = isOffline();
  showOffline(false);
  returning = null;
  return wasAway;
}

/** The answer to a GET, or with `body` to a POST. Aborting `signal` makes the server drop the work. */
export async function ask(path, body, signal) {
  const request = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  for (let breaks = 0; ; ) {
    const response = await fetch(path, { ...request, signal }).catch(() => null);
    const answer = await response?.json().catch(() => null);
    signal?.throwIfAborted();
    if (response?.ok && answer) return answer;
    if (response?.status === 429) await pause(1000);
    else if (response && !response.ok && !AWAY.includes(response.status)) {
      const message = answer?.detail?.replace(`${answer.field}: `, "") ?? `the server failed with status ${response.status}; see its log`;
      throw Object.assign(new Error(/[.?]$/.test(message) ? message : `${message}.`), { status: response.status });
    } else if (!(await (returning ??= untilBack())) && ++breaks > 2) throw new Error("The server keeps breaking off this request.");
  }
}

// Requests to the server that sent this page.

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** The answer to a GET, or with `body` to a POST. It waits while the server's queue is full. */
export async function ask(path, body) {
  const request = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  for (;;) {
    const response = await fetch(path, request).catch(() => {
      throw new Error("The server does not answer. Your work is saved; start dlsm serve again to go on.");
    });
    if (response.ok) return response.json();
    if (response.status !== 429) {
      const problem = await response.json().catch(() => ({}));
      throw new Error(problem.detail ?? `The server failed with status ${response.status}.`);
    }
    await pause(1000);
  }
}

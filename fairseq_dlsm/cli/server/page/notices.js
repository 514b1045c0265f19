// What the page tells the reader: a notice, which can be closed, and a problem, which stays until it is gone.

export const $ = (id) => document.getElementById(id);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function tell(message) {
  $("notice-text").textContent = message ?? "";
  $("notice").hidden = !message;
}

export function showProblem(message, retry) {
  $("problem-text").textContent = message ?? "";
  $("problem").hidden = !message;
  $("retry").onclick = retry;
}

addEventListener("unhandledrejection", ({ reason }) => reason.name === "AbortError" || tell(reason.message));
$("dismiss").onclick = () => tell();

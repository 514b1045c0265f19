// Joins the controls and the keys to the review that the address names.

import { ask } from "./api.js";
import { element } from "./marking.js";
import { contracted, expanded, proposal, Review, stateOf } from "./review.js";
import { showStart, wireStart } from "./start.js";
import * as store from "./store.js";
import { $, counted, View } from "./view.js";

const KEYS = {
  a: "accept", r: "reject", e: "correct", u: "undo", d: "download", p: "download-pairs",
  j: "next", arrowright: "next", k: "previous", arrowleft: "previous",
};
let review, view;

function tell(message, retry) {
  $("notice-text").textContent = message ?? "";
  $("notice").hidden = !message;
  Object.assign($("retry"), { hidden: !retry, onclick: retry });
}
addEventListener("unhandledrejection", (event) => tell(event.reason.message));
$("dismiss").onclick = () => tell();

const model = await ask("health").catch((error) => {
  tell(error.message, () => location.reload());
  throw error;
});
const settings = () => ({ source: $("source").value, to: $("to").value, strength: $("strength").valueAsNumber });

function showSettings({ source, to, strength }) {
  const fill = (id, domains, wanted) =>
    $(id).replaceChildren(...domains.map((domain) => new Option(domain, domain, false, domain === wanted)));
  fill("to", model.domains, to);
  fill("source", model.domains.filter((domain) => domain !== $("to").value), source);
  $("source-label").hidden = model.domains.length < 3;
  $("strength").value = strength;
  $("strength-value").value = strength.toFixed(2);
}

function propose(changedSettings) {
  tell();
  review.propose(changedSettings).catch((error) => tell(error.message, () => propose()));
}

async function route() {
  review?.stop();
  review = view = null;
  tell();
  const saved = await store.load(Number(location.hash.slice(1)) || 0);
  $("start").hidden = Boolean(saved);
  $("review").hidden = $("downloads").hidden = !saved;
  $("name").textContent = saved?.file.title ?? "";
  document.title = saved ? `${saved.file.title} · dlsm` : "dlsm review";
  if (!saved) return showStart();
  review = new Review(saved, (sentences) => {
    view.update(sentences);
    if (!view.selected && view.undecided().length) view.select(view.undecided()[0]);
  });
  view = new View(review);
  showSettings(saved.file.settings);
  view.draw();
  view.select(view.undecided()[0] ?? null);
  if (model.domains.includes(saved.file.settings.to)) propose();
  else tell(`This review was into ${saved.file.settings.to}, which the model now served does not have.`);
}

function decide(text) {
  tell();
  review.decide([view.selected], () => text);
  view.select(view.neighbour(1, (sentence) => !sentence.decision));
}

/** Accept a text that the document has not been tried with. */
async function choose(text) {
  const sentence = view.selected;
  if (!(await review.fits(sentence, text)))
    throw new Error("That text would alter the document's markup, such as a link, an emphasis or a cell. Reword it.");
  if (sentence === view?.selected) decide(text);
  else review?.decide([sentence], () => text);
}

function download(content, label, suffix) {
  const [, stem, own] = review.file.request.name.match(/^(.+?)(\.[^.]*)?$/s);
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: `${stem}.${label}${suffix ?? own ?? ""}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

$("download").onclick = async () => {
  const { content, misfits } = await review.finished();
  download(content, review.file.settings.to);
  const open = review.sentences.filter((sentence) => ["open", "waiting"].includes(stateOf(sentence))).length;
  const lines = [...new Set(misfits.map((sentence) => sentence.line))].join(", ");
  const remarks = [
    open && `Only accepted edits are in the document; it has ${counted(open, "undecided sentence")} as before.`,
    lines && `Edits that would alter the markup were left out, from line ${lines}.`,
  ];
  tell(remarks.filter(Boolean).join(" "));
};
$("download-pairs").onclick = () => download(review.pairs(), "pairs", ".jsonl");

$("accept").onclick = () => view.selected && decide(proposal(view.selected));
$("reject").onclick = () => view.selected && decide(view.selected.text);
$("next").onclick = () => view.select(view.neighbour(1) ?? view.selected);
$("previous").onclick = () => view.select(view.neighbour(-1) ?? view.selected);
$("undo").onclick = () => view.select(review.undo());
$("alternatives").onclick = ({ target }) => target.closest("button") && choose(target.closest("button").value);
$("accept-rest").onclick = () => {
  review.decide(review.sentences.filter((sentence) => stateOf(sentence) === "open"), proposal);
  view.select(view.undecided()[0] ?? null);
};

$("correct").onclick = () => {
  if (!view.selected) return;
  $("correction").value = expanded(view.selected, proposal(view.selected), 0);
  view.correcting(true);
};
$("cancel").onclick = () => view.correcting(false);
$("correction-form").onsubmit = async (event) => {
  event.preventDefault();
  await choose(contracted(view.selected, $("correction").value));
};
$("correction").onkeydown = (event) => {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Enter") $("correction-form").requestSubmit();
  else view.correcting(false);
};

document.onkeydown = (event) => {
  const { key, target } = event;
  const typing = target.matches("textarea, select") || (target.type === "range" && key.startsWith("Arrow"));
  if (!review || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const button = /^[1-9]$/.test(key) ? view.selected && $("alternatives").children[key - 1] : $(KEYS[key.toLowerCase()]);
  if (!button) return;
  event.preventDefault();
  button.click();
};

for (const box of $("filters").querySelectorAll("input")) {
  box.checked = localStorage.getItem(box.id) === "true";
  box.onchange = () => {
    localStorage.setItem(box.id, box.checked);
    view.draw();
    view.select(view.undecided()[0] ?? null);
  };
}
$("strength").oninput = () => showSettings(settings());
$("settings").onchange = () => {
  showSettings(settings());
  if (!review) return;
  view.selected = null;
  propose(settings());
};

showSettings({ strength: model.strength });
wireStart(settings);
addEventListener("hashchange", route);
await route();

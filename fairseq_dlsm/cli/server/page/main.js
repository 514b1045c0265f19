// Joins the controls and the keys to the review that the address names.

import { ask } from "./api.js";
import { Editor, MISFIT } from "./editor.js";
import { copyDocument, downloadDocument, downloadPairs } from "./exporting.js";
import { $, counted, showProblem, tell } from "./notices.js";
import { Review } from "./review.js";
import { isOffStyle, proposal, stateOf } from "./sentence.js";
import { showStart, wireStart } from "./start.js";
import * as store from "./store.js";
import { View } from "./view.js";

const KEYS = {
  a: "accept", r: "reject", e: "correct", x: "reopen", u: "undo", d: "download", p: "download-pairs", c: "copy",
  j: "next", arrowright: "next", k: "previous", arrowleft: "previous", o: "next-off-style",
};
const STEPS = { ArrowDown: 1, ArrowUp: -1 };
const DOUBLE_TAP = 400;
let review, view, editor;

const [model, offer] = await Promise.all([ask("health"), ask("document")]).catch((error) => {
  showProblem(error.message, () => location.reload());
  throw error;
});
const settings = () => ({ source: $("source").value, to: $("to").value, strength: $("strength").valueAsNumber });

function showSettings({ source, to, strength }) {
  const fill = (id, domains, wanted) =>
    $(id).replaceChildren(...domains.map((domain) => new Option(domain, domain, false, domain === wanted)));
  fill("to", [...new Set([...model.domains, to ?? model.domains[0]])], to);
  fill("source", model.domains.filter((domain) => domain !== $("to").value), source);
  $("source-label").hidden = model.domains.length < 3;
  $("strength").value = strength;
  $("strength-value").value = strength.toFixed(2);
}

async function propose() {
  const own = review;
  showProblem();
  view.drawPanel();
  try {
    await own.propose();
  } catch (error) {
    if (error.name === "AbortError" || own !== review) return;
    showProblem(`The model cannot go on: ${error.message}`, propose);
    view.drawPanel();
  }
}

function proposeAnew(changed) {
  view.select(null);
  review.set(changed);
  propose();
}

async function route() {
  const [address, leaving] = [location.hash, editor?.leave()];
  review?.stop();
  review = view = editor = null;
  tell();
  showProblem();
  await Promise.race([leaving, new Promise((resolve) => setTimeout(resolve, 500))]);
  const id = Number(address.slice(1)) || 0;
  let saved = await store.load(id);
  if (saved.original && !saved.original.sentences[0].marks) {
    // It is from version 1, so its notes are moved first. Should that fail, opening it again shows why.
    await new Review(saved).open().catch(() => {});
    saved = await store.load(id);
  }
  if (address !== location.hash || review) return;
  const { file } = saved;
  $("start").hidden = Boolean(file);
  $("review").hidden = $("downloads").hidden = !file;
  $(file ? "panel" : "start-notices").append($("notices"));
  $("name").textContent = file?.title ?? "";
  const readAs = file ? [offer.formats[saved.original.request.format]?.label, file.encoding !== "utf-8" && file.encoding] : [];
  $("kind").textContent = readAs.filter(Boolean).join(", ");
  document.title = file ? `${file.title} · dlsm` : "dlsm review";
  if (!file) {
    if (!model.domains.includes($("to").value)) showSettings({ strength: model.strength });
    return showStart();
  }
  review = new Review(saved);
  view = new View(review);
  editor = new Editor(review, () => (tell(), view.advance()));
  view.leaving = () => editor.leave();
  review.outdated = route;
  review.changed = (sentences) => {
    view.update(sentences);
    if (!view.selected && view.undecided().length) view.begin();
  };
  showSettings(file.settings);
  view.draw();
  const drafted = review.sentences.find((sentence) => sentence.draft);
  if (drafted) view.select(drafted), editor.start(drafted);
  else view.begin();
  propose();
}

function decide(text) {
  tell();
  review.decide([view.selected], () => text);
  view.advance();
}

/** Accept a text that the document has not been tried with. */
async function choose(text) {
  const [own, sentence, { settings }] = [review, view.selected, review.file];
  if (!(await own.fits(sentence, text))) throw new Error(MISFIT);
  if (sentence === view?.selected && settings === own.file.settings) decide(text);
  else own.decide([sentence], () => text, settings);
}

/** After a decision is taken back, its proposal may be from other settings. */
function reopened(sentence) {
  view.select(sentence);
  if (review.sentences.some((other) => stateOf(other) === "waiting")) propose();
}

/** Let a button act on the review with what is being typed, and only once at a time. */
function whenTyped(id, act) {
  $(id).onclick = async () => {
    if ($(id).ariaBusy) return;
    $(id).ariaBusy = "true";
    try {
      const own = review;
      await editor.leave();
      await act(own);
    } finally {
      $(id).ariaBusy = null;
    }
  };
}
whenTyped("download", downloadDocument);
whenTyped("copy", copyDocument);
whenTyped("download-pairs", downloadPairs);
whenTyped("teach", async (own) => {
  tell("Teaching the model…");
  const added = await own.teach(model.domains);
  if (own !== review) return;
  tell(`The model has learned ${counted(added, "new decision")}, and proposes again for the undecided sentences.`);
  proposeAnew({ taught: Date.now() });
});
$("teach").hidden = !model.teachable;
$("finish-download").onclick = () => $("download").click();
$("finish-copy").onclick = () => $("copy").click();

$("accept").onclick = () => view.selected && decide(proposal(view.selected));
$("reject").onclick = () => view.selected && decide(view.selected.text);
$("correct").onclick = () => view.selected && editor.start(view.selected);
$("reopen").onclick = () => view.selected?.decision && (review.decide([view.selected], () => null), reopened(view.selected));
$("undo").onclick = () => reopened(review.undo());
$("begin").onclick = () => view.advance();
$("next").onclick = () => view.select(view.neighbour(1) ?? view.selected);
$("previous").onclick = () => view.select(view.neighbour(-1) ?? view.selected);
$("next-off-style").onclick = () => view.select(view.neighbour(1, review.sentences.filter(isOffStyle)) ?? view.selected);
$("show-withheld").onclick = () => $("with-withheld").click();
$("alternatives").onclick = ({ target }) => target.closest("button") && choose(target.closest("button").value);
$("accept-rest").onclick = async () => {
  const [own, open] = [review, review.sentences.filter((sentence) => stateOf(sentence) === "open" && !sentence.draft)];
  view.leaving();
  if (open.length) own.decide(open, proposal);
  view.begin();
};

// The second half of a double click would decide on the next edit, unseen. Not every browser counts taps.
let lastTap = -Infinity;
$("panel").addEventListener("click", (event) => {
  const tap = event.pointerType === "touch" || matchMedia("(hover: none)").matches;
  const again = event.detail > 1 || (tap && event.detail && event.timeStamp - lastTap < DOUBLE_TAP);
  if (again && !event.target.closest("#next, #previous, #undo, textarea")) event.stopPropagation(), event.preventDefault();
  else if (event.detail && event.target.closest("#accept, #reject, #save, #alternatives")) lastTap = event.timeStamp;
}, { capture: true });

document.onkeydown = (event) => {
  const { key, target } = event;
  const itsOwn = target.matches("textarea") || (target.matches("select, [type=range]") && key.startsWith("Arrow"));
  if (!review || itsOwn || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = STEPS[key] ?? (event.shiftKey && { j: 1, k: -1 }[key.toLowerCase()]);
  const button = /^[1-9]$/.test(key) ? view.selected && $("alternatives").children[key - 1] : $(KEYS[key.toLowerCase()]);
  if (!step && !button) return;
  event.preventDefault();
  if (target.matches("select, [type=range]")) target.blur();
  if (step) view.select(view.neighbour(step, review.sentences));
  else if (!event.repeat || button.matches("#next, #previous")) button.click();
};

for (const box of $("filters").querySelectorAll("input")) {
  box.checked = localStorage.getItem(box.id) === "true";
  box.onchange = () => {
    localStorage.setItem(box.id, box.checked);
    view.draw();
    view.begin();
  };
}
$("strength").oninput = () => ($("strength-value").value = $("strength").valueAsNumber.toFixed(2));
$("settings").onchange = () => {
  showSettings(settings());
  if (review) tell(), proposeAnew(settings());
};

store.listen(({ id, notes }) => {
  if (!review) showStart();
  else if (id === review.file.id) notes ? review.take(notes) : route();
});
addEventListener("connection", () => view?.drawPanel());
addEventListener("hashchange", route);
showSettings({ strength: model.strength });
await wireStart(offer, settings);
await route();

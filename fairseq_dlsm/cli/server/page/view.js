// Draws a review: the text with its edits, and the panel for the selected sentence.

import { isOffline } from "./api.js";
import { element, marked, original } from "./marking.js";
import { $, counted } from "./notices.js";
import { alternativesOf, isEdit, isOffStyle, proposal, stateOf } from "./sentence.js";

const DOUBTFUL = 0.6;
const TITLES = { accepted: "Accepted", rejected: "Rejected", open: "Proposed" };
const REMARKS = { waiting: "The model has not come to this sentence yet.", left: "The model left this sentence as it is." };

export class View {
  #nodes = new Map();
  #seen = new Set();
  selected = null;
  /** Called before another sentence is selected. */
  leaving = () => {};

  constructor(review) {
    this.review = review;
  }

  /** The sentences that the keys step through, in that order. */
  queue() {
    const withheld = $("with-withheld").checked;
    const edits = this.review.sentences.filter((s) => isEdit(s) || s.decision || s.draft || (withheld && s.result?.withheld));
    const confidence = (sentence) => sentence.result?.confidence ?? 1;
    return $("doubtful").checked ? edits.sort((a, b) => confidence(a) - confidence(b)) : edits;
  }

  undecided() {
    return this.queue().filter((sentence) => !sentence.decision);
  }

  /** The one of `among` after the selected sentence, or for `step` -1 before it. It goes round at the ends. */
  neighbour(step, among = this.queue(), wanted = () => true) {
    const queue = step > 0 ? among : among.toReversed();
    let at = queue.indexOf(this.selected) + 1;
    if (!at && this.selected) at = Math.max(0, queue.findIndex((sentence) => step * (sentence.index - this.selected.index) > 0));
    return [...queue.slice(at), ...queue.slice(0, at)].find(wanted) ?? null;
  }

  /** Select the edit to decide next. A more doubtful one may have come in since the last. */
  advance() {
    const unseen = $("doubtful").checked && this.undecided().find((sentence) => !this.#seen.has(sentence));
    this.select(unseen || this.neighbour(1, this.queue(), (sentence) => !sentence.decision));
  }

  /** Select the first edit. The most doubtful is known only at the end, and a selection never moves by itself. */
  begin() {
    const early = $("doubtful").checked && this.review.sentences.some((sentence) => stateOf(sentence) === "waiting");
    this.#seen.clear();
    this.select((!early && this.undecided()[0]) || null);
  }

  get #filtered() {
    return $("doubtful").checked || $("only-edits").checked;
  }

  draw() {
    const blocks = document.createDocumentFragment();
    let last, paragraph;
    this.#nodes.clear();
    for (const sentence of this.#filtered ? this.queue() : this.review.sentences) {
      if (this.#filtered || sentence.passage !== last) {
        paragraph = element("p", { dir: "auto" });
        blocks.appendChild(element("div", {}, paragraph)).dataset.line = sentence.line;
      }
      last = sentence.passage;
      this.#nodes.set(sentence, element("span", { onclick: () => sentence === this.selected || this.select(sentence) }));
      paragraph.append(this.#nodes.get(sentence), " ");
      this.#drawSentence(sentence);
    }
    $("text").replaceChildren(blocks);
    this.drawPanel();
  }

  update(sentences) {
    const staysInPlace = (sentence) => this.#nodes.has(sentence) && (sentence.decision || sentence.draft);
    if (this.#filtered && !sentences.every(staysInPlace)) return this.draw();
    for (const sentence of sentences) this.#drawSentence(sentence);
    this.drawPanel();
  }

  select(sentence) {
    this.leaving();
    const before = this.selected;
    this.selected = sentence;
    this.#seen.add(sentence);
    for (const changed of [before, sentence]) this.#drawSentence(changed);
    this.drawPanel();
    this.#nodes.get(sentence)?.scrollIntoView({ block: "nearest" });
    if (sentence && !this.review.marksOf(sentence, proposal(sentence)))
      this.review.fits(sentence, proposal(sentence)).then(() => this.review.changed([sentence]));
  }

  #marked(sentence, text = proposal(sentence)) {
    return marked(sentence, text, this.review.marksOf(sentence, text));
  }

  #drawSentence(sentence) {
    const node = this.#nodes.get(sentence);
    if (!node) return;
    node.className = `sentence ${stateOf(sentence)}${isOffStyle(sentence) ? " off-style" : ""}${sentence.draft ? " drafted" : ""}`;
    node.ariaCurrent = sentence === this.selected ? "true" : null;
    node.replaceChildren(...(stateOf(sentence) === "rejected" ? original(sentence, proposal(sentence)) : this.#marked(sentence)));
  }

  drawPanel() {
    const { sentences, file } = this.review;
    const count = (state) => sentences.filter((sentence) => stateOf(sentence) === state).length;
    const [waiting, accepted, rejected, withheld] = ["waiting", "accepted", "rejected", "withheld"].map(count);
    const [open, offStyle, decisions] = [this.undecided().length, sentences.filter(isOffStyle).length, this.review.decisions()];
    const tally = `${open} to review · ${accepted} accepted · ${rejected} rejected`;
    const doing = isOffline() ? "Waiting for the server" : $("problem").hidden ? "Rewriting" : "Stopped";
    $("status").textContent = waiting ? `${doing}: ${counted(waiting, "sentence")} to go` : tally;
    const [value, rest] = waiting ? [sentences.length - waiting, waiting] : [accepted + rejected, open];
    Object.assign($("progress"), { max: value + rest || 1, value });
    $("progress").classList.toggle("working", waiting > 0 && doing === "Rewriting");

    const elsewhere = Map.groupBy(decisions.filter(({ to }) => to !== file.settings.to), ({ to }) => to);
    $("remarks").textContent = [
      waiting && open + accepted + rejected && tally,
      withheld && `${withheld} withheld`,
      offStyle && `${offStyle} still off-style`,
      ...Object.entries(file.skipped ?? {}).map(([reason, number]) => `${counted(number, "passage")} not shown: ${reason}`),
      ...[...elsewhere].map(([to, own]) => `${counted(own.length, "decision")} kept under ${to}`),
      file.stranded?.length && `${counted(file.stranded.length, "earlier decision")} on text that is no longer read as prose, kept for the pairs`,
    ].filter(Boolean).join(" · ");
    $("accept-rest").disabled = !count("open");
    $("download-pairs").disabled = !file.stranded?.length && !decisions.some(({ value }) => value.chosen !== undefined);
    $("teach").disabled = !decisions.length;
    $("undo").disabled = !this.review.canUndo;
    $("next-off-style").hidden = !offStyle;

    $("idle").hidden = Boolean(this.selected || (waiting && !open));
    $("idle-text").textContent = idleText(open, accepted + rejected, withheld);
    $("begin").hidden = !open;
    $("show-withheld").hidden = Boolean(open || !withheld);
    $("finish").hidden = Boolean(open || !accepted);
    $("detail").hidden = !this.selected;
    if (this.selected) this.#drawDetail(this.selected);
  }

  #drawDetail(sentence) {
    const { confidence, reason, changed, withheld } = sentence.result ?? {};
    const state = stateOf(sentence);
    $("place").textContent = `${this.review.unit} ${sentence.line}`;
    $("confidence").hidden = !(changed || withheld);
    $("confidence").textContent = `${Math.round(100 * confidence)}% confident`;
    $("confidence").classList.toggle("doubtful", confidence < DOUBTFUL);
    $("off-style").hidden = !isOffStyle(sentence);
    $("before").replaceChildren(...original(sentence, proposal(sentence)));
    $("after").replaceChildren(...this.#marked(sentence));
    $("after-title").hidden = $("after").hidden = $("accept").disabled = !isEdit(sentence);
    $("after-title").textContent = TITLES[state] ?? "";
    $("reject").disabled = !isEdit(sentence) && !withheld && !isOffStyle(sentence);
    $("reopen").hidden = !sentence.decision;
    const remark = (reason && `${withheld ? "Withheld" : "Note"}: ${reason}.`) ?? REMARKS[state] ?? "";
    $("reason").textContent = sentence.draft ? "You have typed a correction that is not accepted yet. Edit goes on with it." : remark;
    const texts = alternativesOf(sentence);
    const shown = JSON.stringify([sentence.index, texts]);
    if (shown === this.shownAlternatives) return; // Replacing a button would swallow a click that has begun on it.
    this.shownAlternatives = shown;
    const buttons = texts.map((text, index) =>
      element("button", { value: text }, element("kbd", {}, index + 1), element("span", { dir: "auto" }, ...this.#marked(sentence, text))),
    );
    $("alternatives").replaceChildren(...buttons);
    $("others").hidden = !buttons.length;
  }
}

function idleText(open, decided, withheld) {
  if (open) return "The most doubtful edit opens when the model has finished. You can start with those that are here.";
  const doubts = withheld ? ` The model withheld ${counted(withheld, "edit")} as too doubtful or unsound.` : "";
  if (decided) return `Every edit is decided.${doubts}`;
  return doubts || "The model proposes no edit. Try another domain or a higher strength, or click a sentence to edit it yourself.";
}

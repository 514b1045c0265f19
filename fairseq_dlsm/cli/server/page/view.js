// Draws a review: the text with its edits, and the panel for the selected sentence.

import { element, marked } from "./marking.js";
import { alternativesOf, isEdit, proposal, stateOf } from "./review.js";

export const $ = (id) => document.getElementById(id);
const DOUBTFUL = 0.6;
const TITLES = { accepted: "Accepted", rejected: "Rejected", open: "Proposed" };
const REMARKS = { waiting: "The model has not come to this sentence yet.", left: "The model left this sentence as it is." };

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export class View {
  #nodes = new Map();
  selected = null;

  constructor(review) {
    this.review = review;
  }

  /** The sentences that the keys step through, in that order. */
  queue() {
    const withheld = $("with-withheld").checked;
    const edits = this.review.sentences.filter((s) => isEdit(s) || (withheld && s.result?.withheld));
    const confidence = (sentence) => sentence.result?.confidence ?? 1;
    return $("doubtful").checked ? edits.sort((a, b) => confidence(a) - confidence(b)) : edits;
  }

  undecided() {
    return this.queue().filter((sentence) => !sentence.decision);
  }

  /** The edit after the selected one, or for `step` -1 before it. It goes round at the ends. */
  neighbour(step, wanted = () => true) {
    const queue = step > 0 ? this.queue() : this.queue().reverse();
    let at = queue.indexOf(this.selected) + 1;
    if (!at && this.selected && !$("doubtful").checked)
      at = Math.max(0, queue.findIndex((sentence) => step * (sentence.index - this.selected.index) > 0));
    return [...queue.slice(at), ...queue.slice(0, at)].find(wanted) ?? null;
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
      this.#nodes.set(sentence, element("span", { onclick: () => this.select(sentence) }));
      paragraph.append(this.#nodes.get(sentence), " ");
      this.#drawSentence(sentence);
    }
    $("text").replaceChildren(blocks);
    this.#drawPanel();
  }

  update(sentences) {
    if (this.#filtered && sentences.some((s) => !s.decision || !this.#nodes.has(s))) return this.draw();
    for (const sentence of sentences) this.#drawSentence(sentence);
    this.#drawPanel();
  }

  select(sentence) {
    const before = this.selected;
    this.selected = sentence;
    this.correcting(false);
    for (const changed of [before, sentence]) this.#drawSentence(changed);
    this.#drawPanel();
    this.#nodes.get(sentence)?.scrollIntoView({ block: "nearest" });
  }

  correcting(on) {
    $("correction-form").hidden = !on;
    $("actions").hidden = on;
    if (on) $("correction").focus();
    else $("correction").blur();
  }

  #drawSentence(sentence) {
    const node = this.#nodes.get(sentence);
    if (!node) return;
    node.className = `sentence ${stateOf(sentence)}`;
    node.ariaCurrent = sentence === this.selected ? "true" : null;
    node.replaceChildren(...marked(sentence, proposal(sentence)));
  }

  #drawPanel() {
    const { sentences } = this.review;
    const count = (state) => sentences.filter((sentence) => stateOf(sentence) === state).length;
    const [waiting, accepted, rejected] = ["waiting", "accepted", "rejected"].map(count);
    const open = this.undecided().length;
    const tally = `${open} to review · ${accepted} accepted · ${rejected} rejected`;
    $("status").textContent = waiting ? `Rewriting: ${counted(waiting, "sentence")} to go` : tally;
    const [value, rest] = waiting ? [sentences.length - waiting, waiting] : [accepted + rejected, open];
    Object.assign($("progress"), { max: value + rest || 1, value });
    $("accept-rest").disabled = !count("open");
    $("download-pairs").disabled = !accepted;
    $("undo").disabled = !this.review.canUndo;
    $("idle").hidden = Boolean(this.selected || waiting || open);
    $("idle").textContent = this.queue().length
      ? "Every edit is decided. Download the document, and the pairs to teach the next model."
      : "The model proposes no edit. Try another domain or a higher strength, or click a sentence to edit it yourself.";
    $("detail").hidden = !this.selected;
    if (this.selected) this.#drawDetail(this.selected);
  }

  #drawDetail(sentence) {
    const { confidence, reason, changed, withheld } = sentence.result ?? {};
    const state = stateOf(sentence);
    $("place").textContent = `Line ${sentence.line}`;
    $("confidence").hidden = !(changed || withheld);
    $("confidence").textContent = `${Math.round(100 * confidence)}% confident`;
    $("confidence").classList.toggle("doubtful", confidence < DOUBTFUL);
    for (const id of ["before", "after"]) $(id).replaceChildren(...marked(sentence, proposal(sentence)));
    $("after-title").hidden = $("after").hidden = $("accept").disabled = !isEdit(sentence);
    $("after-title").textContent = TITLES[state] ?? "";
    $("reject").disabled = !isEdit(sentence) && !withheld;
    $("reason").textContent = (reason && `${withheld ? "Withheld" : "Note"}: ${reason}.`) ?? REMARKS[state] ?? "";
    const buttons = alternativesOf(sentence).map((text, index) =>
      element("button", { value: text }, element("kbd", {}, index + 1), element("span", { dir: "auto" }, ...marked(sentence, text))),
    );
    $("alternatives").replaceChildren(...buttons);
    $("others").hidden = !buttons.length;
  }
}

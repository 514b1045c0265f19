// One document under review: the model's proposals, and the reader's decisions.
//
// A sentence is what /document/open gave, with the model's `result`, the domains `source` and `to` that it was asked
// for, and a `decision` ("accepted" or "rejected"). An accepted one has the `chosen` text.

import { ask } from "./api.js";
import * as store from "./store.js";

const ALTERNATIVES = 3;
const AT_ONCE = { first: 12, sentences: 64, characters: 50_000 };
const MISFIT = "the rewrite does not fit the document's markup";

export const proposal = (sentence) => sentence.chosen ?? sentence.result?.text ?? sentence.text;
export const isEdit = (sentence) => proposal(sentence) !== sentence.text;

export function stateOf(sentence) {
  if (sentence.decision) return sentence.decision;
  if (!sentence.result) return "waiting";
  return sentence.result.changed ? "open" : sentence.result.withheld ? "withheld" : "left";
}

export function alternativesOf(sentence) {
  const { text, withheld, alternatives = [] } = sentence.result ?? {};
  const all = new Set([text, sentence.result?.reason === MISFIT ? null : withheld, ...alternatives]);
  return [...all].filter((other) => other && other !== sentence.text && other !== proposal(sentence));
}

/** `text` with its placeholders replaced: by their spelling for `part` 0, and by their words for 1. */
export const expanded = (sentence, text, part) => text.replace(/\{\d+\}/g, (name) => sentence.literals[name]?.[part] ?? name);

/** A typed correction, with placeholders again. */
export function contracted(sentence, typed) {
  let [done, rest] = ["", typed.replace(/\s*[\r\n]\s*/g, " ").trim()];
  for (const [name, [raw]] of Object.entries(sentence.literals)) {
    const spelling = raw.replace(/\s*[\r\n]\s*/g, " ").trim();
    const at = rest.indexOf(spelling);
    if (at < 0) throw new Error(`Keep ${spelling} in the sentence, in its order: it is not prose.`);
    [done, rest] = [done + rest.slice(0, at) + name, rest.slice(at + spelling.length)];
  }
  return done + rest;
}

export class Review {
  #history = [];
  #round = 0;

  /** `changed` is called with the sentences whose state is new. */
  constructor({ file, sentences }, changed) {
    Object.assign(this, { file, sentences, changed });
  }

  #update(sentences, file) {
    this.changed(sentences);
    return store.save(file, sentences);
  }

  stop() {
    this.#round++;
    this.changed = () => {};
  }

  /** Ask for the sentences that have no proposal. New `settings` first drop the proposals that are undecided. */
  async propose(settings) {
    const round = ++this.#round;
    if (settings) {
      const undecided = this.sentences.filter((sentence) => !sentence.decision);
      for (const sentence of undecided) delete sentence.result;
      this.file.settings = settings;
      this.#history = [];
      await this.#update(undecided, this.file);
    }
    const { source, to, strength } = this.file.settings;
    const waiting = this.sentences.filter((sentence) => stateOf(sentence) === "waiting");
    if (!waiting.length) return;
    for (let size = AT_ONCE.first; waiting.length && round === this.#round; size = AT_ONCE.sentences) {
      let characters = 0;
      const over = waiting.findIndex((next, index) => index === size || (characters += next.text.length) > AT_ONCE.characters);
      const batch = waiting.splice(0, over < 0 ? waiting.length : Math.max(1, over));
      const texts = batch.map((sentence) => (sentence.text.length > AT_ONCE.characters ? "" : sentence.text));
      const { results } = await ask("transfer", { texts, source, to, strength, nbest: ALTERNATIVES + 1 });
      if (round !== this.#round) return;
      batch.forEach((sentence, index) => {
        sentence.result = texts[index] ? results[index] : { text: sentence.text, changed: false, confidence: 1 };
        if (!sentence.decision) Object.assign(sentence, { source, to });
      });
      await this.#update(batch);
    }
    if (round === this.#round) await this.#withholdMisfits(round);
  }

  async #withholdMisfits(round) {
    const { misfits } = await this.#write(proposal);
    const open = misfits.map((index) => this.sentences[index]).filter((sentence) => stateOf(sentence) === "open");
    if (round !== this.#round || !open.length) return;
    for (const { result, text } of open) Object.assign(result, { withheld: result.text, text, changed: false, reason: MISFIT });
    await this.#update(open);
  }

  #write(textOf) {
    return ask("document/write", { ...this.file.request, texts: this.sentences.map(textOf) });
  }

  /** Accept `textOf` each of the sentences. Accepting the source is rejecting the edit. */
  decide(sentences, textOf) {
    this.#history.push(sentences.map((sentence) => [sentence, sentence.decision, sentence.chosen]));
    for (const sentence of sentences) {
      const text = textOf(sentence);
      const accepted = text !== sentence.text;
      Object.assign(sentence, { decision: accepted ? "accepted" : "rejected", chosen: accepted ? text : undefined });
    }
    return this.#update(sentences);
  }

  /** Whether `text` can stand for the sentence without altering the document's markup. */
  async fits(sentence, text) {
    const { misfits } = await this.#write((other) => (other === sentence ? text : other.text));
    return !misfits.length;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  /** Take back the last decision, and give its first sentence. */
  undo() {
    const sentences = this.#history.pop().map(([sentence, decision, chosen]) => Object.assign(sentence, { decision, chosen }));
    this.#update(sentences);
    return sentences[0];
  }

  /** The document with the accepted edits, and the sentences whose edits did not fit it. */
  async finished() {
    const { content, misfits } = await this.#write((sentence) => sentence.chosen ?? sentence.text);
    return { content, misfits: misfits.map((index) => this.sentences[index]) };
  }

  /** JSON Lines with a key for each domain. A rejection gives no pair, as it does not say what would be right. */
  pairs() {
    const accepted = this.sentences.filter((sentence) => sentence.chosen);
    const row = (s) => ({ [s.source]: expanded(s, s.text, 1), [s.to]: expanded(s, s.chosen, 1) });
    return accepted.map((sentence) => `${JSON.stringify(row(sentence))}\n`).join("");
  }
}

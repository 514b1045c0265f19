// One document under review: the model's proposals, and the reader's decisions, for each domain apart.

import { ask } from "./api.js";
import { read, stateOf } from "./sentence.js";
import * as store from "./store.js";

// Sentences in a request. The first are few, to show something soon. A language model is quickest with 16 or more.
const AT_ONCE = { first: 3, least: 16, most: 200, characters: 50_000, seconds: 3 };
const PAIRS_AT_ONCE = { most: 500, characters: 50_000 };
const GONE = 410;

const keyOf = ({ kind, to, index }) => `${kind} ${index} ${to}`;
const sameSettings = (a, b) => ["source", "to", "strength", "taught"].every((name) => (a[name] || 0) === (b[name] || 0));

/** The first of the items, as long as they are within the limits. It is at least one. */
function firstOf(items, { most, characters }, lengthOf) {
  const over = items.findIndex((item, index) => index >= most || (characters -= lengthOf(item)) < 0);
  return items.slice(0, over < 0 ? items.length : Math.max(1, over));
}

function pairOf({ to, index, value }, sentences) {
  const sentence = sentences[index];
  return { [value.source]: read(sentence, sentence.text), [to]: read(sentence, value.chosen ?? sentence.text) };
}

/** Move the notes of a review that another release read in another way to the `sentences` of this one. */
async function carryOver(id, key, sentences) {
  const { notes: before, file, original } = await store.load(id);
  const decided = before.filter((note) => note.kind === "decision");
  const { same, moved, lost } = await ask("document/carry", {
    key,
    sentences: original.sentences.map(({ text, literals }) => ({ text, literals })),
    decisions: decided.map(({ to, index, value }) => ({ to, index, source: value.source, text: value.chosen ?? original.sentences[index].text })),
  });
  if (JSON.stringify((await store.load(id)).notes) !== JSON.stringify(before)) return carryOver(id, key, sentences);
  const notes = [
    ...before.filter((note) => note.index in same).map((note) => ({ ...note, index: same[note.index] })),
    ...moved.map(({ to, index, source, text }) => ({ id, kind: "decision", to, index, value: { source, chosen: text === sentences[index].text ? undefined : text } })),
  ];
  const stranded = [...(file.stranded ?? []), ...lost.map((place) => pairOf(decided[place], original.sentences))];
  await store.saveOriginal({ ...file, length: sentences.length, stranded }, { ...original, sentences }, notes);
}

export class Review {
  #notes = new Map();
  #marks = new Map();
  #history = [];
  #opening = null;
  #proposing = new AbortController();
  /** Called with the sentences whose state is new. */
  changed = () => {};
  /** Called when the saved review has other sentences than this object. */
  outdated = () => {};

  constructor({ file, original, notes }) {
    Object.assign(this, { file, original });
    this.sentences = original.sentences.map((sentence, index) => ({ ...sentence, index }));
    this.take(notes);
  }

  /** Take in notes from the store, from another tab, or of our own. */
  take(notes) {
    const taken = notes.filter((note) => !this.#notes.has(keyOf(note)) || note.kind !== "proposal" || this.#isFresh(note));
    for (const note of taken) this.#notes.set(keyOf(note), note);
    this.#refresh([...new Set(taken.map((note) => this.sentences[note.index]))]);
  }

  /** What the `line` of a sentence counts. */
  get unit() {
    return { docx: "Paragraph", xlsx: "Row" }[this.original.request.format] ?? "Line";
  }

  #isFresh(proposal) {
    return sameSettings(proposal.value.settings, this.file.settings);
  }

  #refresh(sentences) {
    const { to } = this.file.settings;
    for (const sentence of sentences) {
      const [proposal, decision, draft] = ["proposal", "decision", "draft"].map((kind) => this.#notes.get(keyOf({ kind, to, index: sentence.index })));
      const holds = proposal && (decision?.value || this.#isFresh(proposal));
      Object.assign(sentence, { result: holds ? proposal.value.result : null, decision: decision?.value, draft: draft?.value });
    }
    this.changed(sentences);
  }

  #note(kind, { index }, value, { to } = this.file.settings) {
    return { id: this.file.id, kind, to, index, value };
  }

  #save(notes) {
    this.take(notes);
    return store.saveNotes(this.file.id, notes);
  }

  stop() {
    this.#proposing.abort();
    this.changed = this.outdated = () => {};
  }

  /** A request about the document, which the server is sent again whenever it does not have it. */
  async #ask(path, body, signal) {
    for (let tries = 1; ; tries++) {
      const key = await this.open();
      try {
        return await ask(`document/${path}`, { key, ...body }, signal);
      } catch (error) {
        if (error.status !== GONE || tries === 3) throw error;
        this.#opening = null;
      }
    }
  }

  /** Have the server read the document, and give its key there. */
  open() {
    return (this.#opening ??= this.#open().catch((error) => {
      this.#opening = null;
      throw error;
    }));
  }

  async #open() {
    const { key, sentences } = await ask("document/open", this.original.request);
    if (JSON.stringify(sentences) === JSON.stringify(this.original.sentences)) return key;
    await carryOver(this.file.id, key, sentences);
    this.outdated();
    throw new DOMException("The review is opened anew.", "AbortError");
  }

  /** Change some of the settings. Proposals that were made with others no longer hold, but decisions do. */
  set(settings) {
    this.#proposing.abort();
    if (settings.to && settings.to !== this.file.settings.to) this.#history = [];
    this.file.settings = { ...this.file.settings, ...settings };
    this.#refresh(this.sentences);
    return store.saveFile(this.file);
  }

  /** Ask for the sentences that have no proposal. */
  async propose() {
    this.#proposing.abort();
    const { signal } = (this.#proposing = new AbortController());
    const { settings } = this.file;
    const { source, to, strength } = settings;
    await this.open();
    for (let size = AT_ONCE.first, batch; (batch = this.#nextBatch(size)).length; ) {
      const start = performance.now();
      const { results } = await this.#ask("propose", { sentences: batch.map(({ index }) => index), source: source || null, to, strength }, signal);
      const proposals = batch.map((sentence, place) => this.#note("proposal", sentence, { result: results[place], settings }, settings));
      await this.#save(proposals.filter(({ index }) => !this.sentences[index].result));
      const affordable = (batch.length * AT_ONCE.seconds * 1000) / (performance.now() - start);
      size = Math.max(AT_ONCE.least, Math.min(affordable, 4 * size, AT_ONCE.most));
    }
  }

  #nextBatch(most) {
    const waiting = this.sentences.filter((sentence) => stateOf(sentence) === "waiting");
    return firstOf(waiting, { ...AT_ONCE, most }, ({ text }) => text.length);
  }

  /** The links and emphasis that `text` would have in the sentence's place, if they are known. */
  marksOf(sentence, text) {
    if (text === sentence.text || !sentence.marks?.length) return sentence.marks ?? [];
    const known = [[sentence.decision?.chosen, sentence.decision?.marks], [sentence.result?.text, sentence.result?.marks]];
    return known.find(([other, marks]) => other === text && marks)?.[1] ?? this.#marks.get(`${sentence.index} ${text}`);
  }

  /** Whether `text` can stand for the sentence without altering the document's markup. Its marks are known from then on. */
  async fits(sentence, text, signal) {
    const { fits, marks } = await this.#ask("try", { index: sentence.index, text }, signal);
    this.#marks.set(`${sentence.index} ${text}`, marks);
    return fits;
  }

  /** Accept `textOf` each of the sentences. Accepting the source is rejecting the edit, and null takes a decision back. */
  decide(sentences, textOf, settings = this.file.settings) {
    const before = sentences.map((sentence) => this.#note("decision", sentence, undefined, settings));
    if (settings.to === this.file.settings.to) this.#history.push(before.map((note) => this.#notes.get(keyOf(note)) ?? note));
    const notes = sentences.map((sentence) => {
      const text = textOf(sentence);
      const edit = text === sentence.text ? {} : { chosen: text, marks: this.marksOf(sentence, text) };
      return this.#note("decision", sentence, text === null ? undefined : { source: settings.source, ...edit }, settings);
    });
    return this.#save(notes);
  }

  keepDraft(sentence, typed, settings) {
    return this.#save([this.#note("draft", sentence, typed, settings)]);
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  /** Take back the last decision, and give its first sentence. */
  undo() {
    const notes = this.#history.pop();
    this.#save(notes);
    return this.sentences[notes[0].index];
  }

  /** The decisions for every domain, in the order of the document. */
  decisions() {
    return [...this.#notes.values()].filter((note) => note.kind === "decision" && note.value).sort((a, b) => a.index - b.index);
  }

  /** Each decision with a key for each domain, in the direction in which it was made. A rejection has equal texts. */
  pairs() {
    return [...this.decisions().map((note) => pairOf(note, this.sentences)), ...(this.file.stranded ?? [])];
  }

  /** Teach the model the pairs in its `domains`, and count those that were new to it. */
  async teach(domains) {
    const usable = (pair) => Object.entries(pair).every(([domain, text]) => domains.includes(domain) && text.trim());
    let added = 0;
    for (const pairs = this.pairs().filter(usable); pairs.length; ) {
      const some = pairs.splice(0, firstOf(pairs, PAIRS_AT_ONCE, (pair) => Object.values(pair).join("").length).length);
      added += (await ask("teach", { pairs: some })).added;
    }
    return added;
  }

  /** The document with the accepted edits as base64 `data`, its `text` if it has one, and the sentences that did not fit. */
  async finished() {
    const accepted = this.sentences.filter((sentence) => stateOf(sentence) === "accepted");
    const written = await this.#ask("write", { edits: accepted.map(({ index, decision }) => ({ index, text: decision.chosen })) });
    return { ...written, misfits: written.misfits.map((index) => this.sentences[index]) };
  }
}

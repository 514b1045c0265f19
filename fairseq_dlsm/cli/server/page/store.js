// Reviews, kept in the browser's IndexedDB.
//
// `documents` has each review's title and settings, and `originals` what was opened, with its sentences. All else is
// in `notes`: a proposal, a decision or a draft, for one sentence and one domain. Each is a record of its own, so that
// saving one never overwrites another that a second tab has made.

import { showProblem } from "./notices.js";

const VERSION = 2;
const STORES = ["documents", "originals", "notes"];
const channel = new BroadcastChannel("dlsm");
const notesOf = (id) => IDBKeyRange.bound([id], [id, []]);

const answer = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Version 1 kept the document with its title, and each sentence with its proposal and decision. */
function upgradeFrom1(database, transaction) {
  const [documents, originals, notes] = STORES.map((name) => transaction.objectStore(name));
  const reading = [documents.getAll(), transaction.objectStore("sentences").getAll()];
  reading[1].onsuccess = () => {
    for (const { request, ...file } of reading[0].result) {
      const [own, { id, settings }] = [reading[1].result.filter((sentence) => sentence.id === file.id), file];
      const suffix = request.name.toLowerCase().match(/\.(md|markdown|ndjson|srt|vtt|csv|tsv|jsonl)(\.gz)?$/)?.[1] ?? "text";
      const format = request.format ?? { md: "markdown", ndjson: "jsonl" }[suffix] ?? suffix;
      const sentences = own.map(({ passage, line, text, literals }) => ({ passage, line, text, literals }));
      documents.put(file);
      originals.put({ id, request: { ...request, format }, sentences });
      for (const { index, source, to, result, decision, chosen } of own) {
        if (result) notes.put({ id, kind: "proposal", to, index, value: { result, settings: { ...settings, source, to } } });
        if (decision) notes.put({ id, kind: "decision", to, index, value: { source, chosen: chosen ?? undefined } });
      }
    }
    database.deleteObjectStore("sentences");
  };
}

const opening = indexedDB.open("dlsm", VERSION);
opening.onblocked = () => showProblem("Close the other tabs of this page, which are from an older dlsm.", () => location.reload());
opening.onupgradeneeded = ({ oldVersion }) => {
  if (!oldVersion) opening.result.createObjectStore("documents", { keyPath: "id" });
  opening.result.createObjectStore("originals", { keyPath: "id" });
  opening.result.createObjectStore("notes", { keyPath: ["id", "kind", "to", "index"] });
  if (oldVersion === 1) upgradeFrom1(opening.result, opening.transaction);
};
const database = await answer(opening).catch((error) => {
  const newer = error.name === "VersionError";
  showProblem(newer ? "A newer dlsm saved the reviews in this browser; upgrade this one." : `The browser cannot keep reviews: ${error.message}`, () => location.reload());
  throw error;
});
showProblem();
database.onversionchange = () => location.reload();

function change(act) {
  const transaction = database.transaction(STORES, "readwrite");
  act(...STORES.map((name) => transaction.objectStore(name)));
  transaction.commit();
  return new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(new Error("The browser could not save your work. Download it, and free some space."));
  });
}

export const list = () => answer(database.transaction("documents").objectStore("documents").getAll());

export async function load(id) {
  const transaction = database.transaction(STORES);
  const [documents, originals, all] = STORES.map((name) => transaction.objectStore(name));
  const [file, original, notes] = await Promise.all([documents.get(id), originals.get(id), all.getAll(notesOf(id))].map(answer));
  return { file, original, notes };
}

/** `listener` gets the `id` of a review that another tab has changed, and the new `notes` unless all of it is new. */
export const listen = (listener) => (channel.onmessage = ({ data }) => listener(data));

export const saveFile = (file) => change((documents) => documents.put(file));

/** A note without a value is deleted. */
export async function saveNotes(id, notes) {
  await change((_, __, all) => notes.forEach((n) => (n.value ? all.put(n) : all.delete([id, n.kind, n.to, n.index]))));
  channel.postMessage({ id, notes });
}

/** Save what was opened. With `notes`, they take the place of all that the review had. */
export async function saveOriginal(file, original, notes) {
  await change((documents, originals, all) => {
    documents.put(file);
    originals.put(original);
    if (notes) all.delete(notesOf(file.id));
    for (const note of notes ?? []) all.put(note);
  });
  if (notes) channel.postMessage({ id: file.id });
}

export async function remove(id) {
  await change((documents, originals, notes) => {
    documents.delete(id);
    originals.delete(id);
    notes.delete(notesOf(id));
  });
  channel.postMessage({ id });
}

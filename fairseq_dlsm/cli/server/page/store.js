// Reviews, kept in the browser's IndexedDB. Each sentence is a record of its own, so that a decision is saved at once.

const VERSION = 1;

const answer = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("dlsm", VERSION);
opening.onupgradeneeded = () => {
  opening.result.createObjectStore("documents", { keyPath: "id" });
  opening.result.createObjectStore("sentences", { keyPath: ["id", "index"] });
};
const database = await answer(opening);
const sentencesOf = (id) => IDBKeyRange.bound([id, 0], [id, Infinity]);
const reading = (name) => database.transaction(name).objectStore(name);

function change(act) {
  const transaction = database.transaction(["documents", "sentences"], "readwrite");
  act(transaction.objectStore("documents"), transaction.objectStore("sentences"));
  transaction.commit();
  return new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(new Error("The browser could not save your work. Download it, and free some space."));
  });
}

export const list = () => answer(reading("documents").getAll());

export async function load(id) {
  const file = await answer(reading("documents").get(id));
  return file && { file, sentences: await answer(reading("sentences").getAll(sentencesOf(id))) };
}

export const save = (file, changed = []) =>
  change((documents, sentences) => {
    if (file) documents.put(file);
    for (const sentence of changed) sentences.put(sentence);
  });

export const remove = (id) =>
  change((documents, sentences) => {
    documents.delete(id);
    sentences.delete(sentencesOf(id));
  });

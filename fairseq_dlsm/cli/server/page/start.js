// The first screen: paste text, open a file, or go on with a saved review.

import { ask } from "./api.js";
import { element } from "./marking.js";
import { $, counted, tell } from "./notices.js";
import * as store from "./store.js";

/** What is pasted is saved as a draft of this review, which has no document. */
const PASTED = { id: 0, kind: "draft", to: "", index: 0 };

export async function showStart() {
  const files = (await store.list()).reverse();
  const rows = files.map((file) => {
    const remove = async () => {
      if (!confirm(`Remove ${file.title} and your decisions on it from this browser?`)) return;
      await store.remove(file.id);
      await showStart();
    };
    const date = new Date(file.id).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    return element(
      "li",
      { className: "row" },
      element("a", { href: `#${file.id}` }, file.title),
      element("span", { className: "faint" }, `${counted(file.length, "sentence")} · ${date}`),
      element("button", { className: "quiet push", onclick: remove }, "Remove"),
    );
  });
  $("saved-list").replaceChildren(...rows);
  $("saved").hidden = !rows.length;
}

const base64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {
      onload: () => resolve(file.size ? reader.result.slice(reader.result.lastIndexOf(",") + 1) : ""),
      onerror: () => reject(new Error(`${file.name} cannot be read. Is it a folder?`)),
    });
    reader.readAsDataURL(file);
  });

/** `offer` is what GET /document says, and `settings` gives the chosen domains and strength. */
export async function wireStart(offer, settings) {
  let [reading, unopened] = [new AbortController(), null];

  /** Open a `file`, or else the pasted text. */
  async function open(file, column) {
    reading.abort();
    const { signal } = (reading = new AbortController());
    const content = $("paste").value;
    const title = file?.name ?? content.trim().replace(/^(.{0,40})[^]*/u, (all, first) => (all === first ? all : `${first}…`));
    tell();
    unopened = file;
    $("column-form").hidden = true;
    if ((file ?? new Blob([content])).size > offer.most_bytes)
      throw new Error(`${title} is over ${offer.most_bytes / 1e6} MB, the most that this page takes. Split it, or rewrite it with dlsm transfer.`);
    $("reading-text").textContent = `Reading ${title}`;
    $("reading").hidden = false;
    try {
      const source = file ? { name: file.name, data: await base64(file) } : { content };
      const request = { ...source, format: $("format").value || null, column, headings: $("headings").checked };
      const opened = await ask("document/open", request, signal);
      if (opened.columns.length) return askForColumn(opened, (chosen) => open(file, chosen));
      await begin({ name: `pasted${offer.formats[opened.format].suffix}`, ...request, format: opened.format }, title, opened);
    } finally {
      $("reading").hidden ||= !signal.aborted;
    }
  }

  function askForColumn({ columns, format }, chosen) {
    const label = (name) => (format === "json" && name === "*" ? "every string" : name);
    $("column").replaceChildren(...columns.map(({ name, likeliest }) => new Option(label(name), name, false, likeliest)));
    $("column-hint").hidden = format.startsWith("json");
    $("column").onchange = () => ($("column-sample").textContent = columns[$("column").selectedIndex].sample);
    $("column").onchange();
    $("column-form").hidden = false;
    $("column").focus();
    $("column-form").onsubmit = (event) => {
      event.preventDefault();
      chosen($("column").value);
    };
  }

  async function begin(request, title, { sentences, skipped, encoding }) {
    if (!sentences.length) throw new Error(`There is no prose to rewrite in this, read as ${offer.formats[request.format].label}.`);
    const id = Date.now();
    await store.saveOriginal({ id, title, settings: settings(), length: sentences.length, skipped, encoding }, { id, request, sentences });
    if (!unopened) {
      $("paste").value = "";
      await store.saveNotes(PASTED.id, [PASTED]);
    }
    unopened = null;
    $("format").value = "";
    location.hash = id;
  }

  $("format").append(...Object.entries(offer.formats).map(([format, { label }]) => new Option(label, format)));
  $("format").onchange = () => unopened && open(unopened);
  $("paste").value ||= (await store.load(PASTED.id)).notes[0]?.value ?? "";
  $("paste").oninput = () => {
    unopened = null;
    store.saveNotes(PASTED.id, [{ ...PASTED, value: $("paste").value }]);
  };
  $("paste-form").onsubmit = (event) => {
    event.preventDefault();
    open(null);
  };
  $("paste").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("paste-form").requestSubmit();
  };
  $("file").onchange = () => {
    const [file] = $("file").files;
    $("file").value = "";
    if (file) open(file);
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    const [file] = event.dataTransfer.files;
    if (!file) return;
    event.preventDefault();
    if (!location.hash) return void open(file);
    addEventListener("hashchange", () => open(file), { once: true });
    location.hash = "";
  };
}

// The first screen: paste text, open a file, or go on with a saved review.

import { ask } from "./api.js";
import { element } from "./marking.js";
import * as store from "./store.js";
import { $, counted } from "./view.js";

const SUFFIXES = { text: "txt", markdown: "md" };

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
  $("column-form").hidden = true;
}

/** `settings` gives the chosen domains and strength. */
export function wireStart(settings) {
  async function open(request, title) {
    const { sentences, columns } = await ask("document/open", request);
    $("column-form").hidden = !columns.length;
    if (columns.length) {
      $("column").replaceChildren(...columns.map((column) => new Option(column, column)));
      $("column").focus();
      $("column-form").onsubmit = (event) => {
        event.preventDefault();
        open({ ...request, column: $("column").value }, title);
      };
      return;
    }
    if (!sentences.length) throw new Error("There is no prose to rewrite in this document.");
    const file = { id: Date.now(), title, request, settings: settings(), length: sentences.length };
    const { source, to } = file.settings;
    await store.save(file, sentences.map((sentence, index) => ({ ...sentence, id: file.id, index, source, to })));
    $("paste").value = "";
    location.hash = file.id;
  }

  function request(name, content) {
    const format = $("format").value || null;
    const markdown = format ? format === "markdown" : /\.(md|markdown)$/i.test(name);
    return { name, content, format, headings: markdown && $("headings").checked };
  }

  async function openFile(file) {
    const bytes = await file.arrayBuffer();
    let content;
    try {
      content = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    } catch {
      content = "\0";
    }
    if (content.includes("\0")) throw new Error(`${file.name} is not UTF-8 text. Save it as such, and open it again.`);
    await open(request(file.name, content), file.name);
  }

  $("paste-form").onsubmit = (event) => {
    event.preventDefault();
    const [format, content] = [$("format").value || "text", $("paste").value];
    const title = content.trim().replace(/^(.{0,40})[^]+/u, "$1…");
    open(request(`pasted.${SUFFIXES[format] ?? format}`, content), title);
  };
  $("paste").onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("paste-form").requestSubmit();
  };
  $("file").onchange = () => {
    const [file] = $("file").files;
    $("file").value = "";
    if (file) openFile(file);
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    const [file] = event.dataTransfer.files;
    if (!file) return;
    event.preventDefault();
    location.hash = "";
    openFile(file);
  };
}

// What leaves the page: the finished document, as a file or on the clipboard, and the pairs.

import { element } from "./marking.js";
import { counted, tell } from "./notices.js";
import { read, stateOf } from "./sentence.js";

function download(review, content, label, suffix) {
  const [, stem, own] = review.original.request.name.match(/^(.+?)(\.[^.]*)?$/s);
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: `${stem}.${label}${suffix ?? own ?? ""}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function tellWhatIsMissing(review, misfits, done) {
  const open = review.sentences.filter((sentence) => ["open", "waiting"].includes(stateOf(sentence))).length;
  const lines = (sentences) => `${review.unit.toLowerCase()} ${[...new Set(sentences.map(({ line }) => line))].join(", ")}`;
  const drafts = review.sentences.filter((sentence) => sentence.draft);
  const remarks = [
    done,
    open && `Only accepted edits are in the document; it has ${counted(open, "undecided sentence")} as before.`,
    misfits.length && `Edits that would alter the markup were left out, from ${lines(misfits)}.`,
    drafts.length && `Corrections that are only drafts were left out, from ${lines(drafts)}.`,
  ];
  tell(remarks.filter(Boolean).join(" "));
}

export async function downloadDocument(review) {
  const { to } = review.file.settings;
  const { data, misfits } = await review.finished();
  download(review, Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0)), to);
  tellWhatIsMissing(review, misfits);
}

/** A Word file or a workbook has no text of its own, so its passages are copied, one on each line. */
export async function copyDocument(review) {
  const { text, misfits } = await review.finished();
  const final = (sentence) => read(sentence, (!misfits.includes(sentence) && sentence.decision?.chosen) || sentence.text);
  const passages = [...Map.groupBy(review.sentences, ({ passage }) => passage).values()];
  const content = text ?? passages.map((sentences) => sentences.map(final).join(" ")).join("\n");
  if (navigator.clipboard) await navigator.clipboard.writeText(content);
  else {
    // Over plain HTTP, browsers have only the older way.
    document.oncopy = (event) => (event.preventDefault(), event.clipboardData.setData("text/plain", content));
    const copied = document.execCommand("copy");
    document.oncopy = null;
    if (!copied) throw new Error("The browser does not let this page copy. Download the document instead.");
  }
  tellWhatIsMissing(review, misfits, "Copied.");
}

/** JSON Lines with a key for each domain. A rejection gives no pair, as it does not say what would be right. */
export function downloadPairs(review) {
  const edits = review.pairs().filter((pair) => new Set(Object.values(pair)).size > 1);
  download(review, edits.map((pair) => `${JSON.stringify(pair)}\n`).join(""), "pairs", ".jsonl");
}

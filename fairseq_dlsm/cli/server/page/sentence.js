// A sentence is what /document/open gave, with its `index`, and for the chosen domain any of these:
//
//   result     the model's proposal
//   decision   the `source` domain that it was made from, and the `chosen` text unless the original is to stay
//   draft      a correction that was typed, and is not accepted yet

export const proposal = (sentence) => sentence.decision?.chosen ?? sentence.result?.text ?? sentence.text;
export const isEdit = (sentence) => proposal(sentence) !== sentence.text;
export const isOffStyle = (sentence) => !sentence.decision && Boolean(sentence.result?.off_style);

export function stateOf({ decision, result }) {
  if (decision) return decision.chosen === undefined ? "rejected" : "accepted";
  if (!result) return "waiting";
  return result.changed ? "open" : result.withheld ? "withheld" : "left";
}

export function alternativesOf(sentence) {
  const { text, withheld, misfit, alternatives = [] } = sentence.result ?? {};
  const all = new Set([text, misfit ? null : withheld, ...alternatives]);
  return [...all].filter((other) => other && other !== sentence.text && other !== proposal(sentence));
}

const expanded = (sentence, text, part) => text.replace(/\{\d+\}/g, (name) => sentence.literals[name]?.[part] ?? name);
const oneLine = (text) => text.replace(/\s*[\r\n]\s*/g, " ").trim();

/** `text` with its placeholders as the document spells them. */
export const spelt = (sentence, text) => expanded(sentence, text, 0);
/** `text` with its placeholders as a reader sees them. */
export const read = (sentence, text) => expanded(sentence, text, 1).replace(/ {2,}/g, " ").trim();

/** A typed correction, with placeholders again. The longest spelling goes first, as it may hold a shorter one. */
export function contracted(sentence, typed) {
  const parts = [oneLine(typed)]; // Text and placeholders take turns.
  const literals = Object.entries(sentence.literals).map(([name, [raw]]) => [name, oneLine(raw)]);
  for (const [name, spelling] of literals.sort((a, b) => b[1].length - a[1].length)) {
    const from = spelling ? 0 : parts.length - 1;
    const index = parts.findIndex((part, place) => place >= from && place % 2 === 0 && part.includes(spelling));
    if (index < 0) throw new Error(`Keep ${spelling} in the sentence: it is not prose.`);
    const at = parts[index].indexOf(spelling);
    parts.splice(index, 1, parts[index].slice(0, at), name, parts[index].slice(at + spelling.length));
  }
  return parts.join("");
}

// A sentence with its edits marked. Text only ever enters the page as text nodes.

const TOKEN = /\{\d+\}|[\p{sc=Han}\p{sc=Hiragana}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}])[\p{L}\p{M}\p{N}_'’])+|\s+|./gsu;
const MOST_COMPARISONS = 4e6;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** The runs `[kept, removed, added]` that turn `source` into `text`, by their longest common subsequence of words. */
function runs(source, text) {
  const [a, b] = [source.match(TOKEN) ?? [], text.match(TOKEN) ?? []];
  if (a.length * b.length > MOST_COMPARISONS) return [["", source, text]];
  const worth = (token) => (token.trim() ? 4 : 1);
  const best = Array.from({ length: a.length + 1 }, () => new Uint32Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      best[i][j] = a[i] === b[j] ? best[i + 1][j + 1] + worth(a[i]) : Math.max(best[i + 1][j], best[i][j + 1]);
  const found = [["", "", ""]];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    const run = found.at(-1);
    if (a[i] === b[j]) {
      const same = a[i];
      [i, j] = [i + 1, j + 1];
      if (!run[1] && !run[2]) run[0] += same;
      else if (!same.trim() && a[i] !== b[j]) [run[1], run[2]] = [run[1] + same, run[2] + same]; // One phrase, one edit.
      else found.push([same, "", ""]);
    } else if (j === b.length || (i < a.length && best[i + 1][j] >= best[i][j + 1])) run[1] += a[i++];
    else run[2] += b[j++];
  }
  return found;
}

/** Nodes that show how `text` differs from the sentence. */
export function marked(sentence, text) {
  const spelt = (words) =>
    words.split(/(\{\d+\})/).map((part) => {
      const literal = /^\{\d+\}$/.test(part) && sentence.literals[part];
      return literal ? element("code", { title: literal[0] }, literal[1] || literal[0]) : part;
    });
  if (text === sentence.text) return spelt(text);
  return runs(sentence.text, text).flatMap(([kept, removed, added]) => [
    ...spelt(kept),
    ...(removed ? [element("del", {}, ...spelt(removed))] : []),
    ...(added ? [element("ins", {}, ...spelt(added))] : []),
  ]);
}

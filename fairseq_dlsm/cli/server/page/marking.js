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

/** A function that gives the nodes for one part of a text after the other, with the `marks` of the whole text. */
function speller(sentence, marks) {
  let done = 0; // Marks count code points.
  return (words) => {
    const [characters, start] = [[...words], done];
    done += characters.length;
    const inside = marks.flatMap((mark) => [mark.start, mark.end]).filter((place) => start < place && place < done);
    const cuts = [...new Set([start, ...inside, done])].sort((a, b) => a - b);
    return cuts.slice(1).flatMap((end, index) => {
      const nodes = characters.slice(cuts[index] - start, end - start).join("").split(/(\{\d+\})/).map((part) => {
        const literal = /^\{\d+\}$/.test(part) && sentence.literals[part];
        return literal ? element("code", { title: literal[0] }, literal[1] || literal[0]) : part;
      });
      const around = marks.filter((mark) => mark.start < end && end <= mark.end);
      return around.reduce((inner, { kind, target }) => [element("span", { className: `mark ${kind}`, title: target }, ...inner)], nodes);
    });
  };
}

/** Nodes that show how `text` differs from the sentence. `marks` are its links and emphasis. */
export function marked(sentence, text, marks = []) {
  const [before, after] = [speller(sentence, sentence.marks ?? []), speller(sentence, marks)];
  if (text === sentence.text) return before(text);
  return runs(sentence.text, text).flatMap(([kept, removed, added]) => {
    before(kept);
    return [
      ...after(kept),
      ...(removed ? [element("del", {}, ...before(removed))] : []),
      ...(added ? [element("ins", {}, ...after(added))] : []),
    ];
  });
}

/** Nodes for the sentence as it was, in which only what `text` removes is marked. */
export function original(sentence, text) {
  const before = speller(sentence, sentence.marks ?? []);
  return runs(sentence.text, text).flatMap(([kept, removed]) => [...before(kept), ...(removed ? [element("del", {}, ...before(removed))] : [])]);
}

/** Nodes for `text` alone, in which each link is followed by its address. */
export function previewed(sentence, text, marks) {
  const [spell, characters] = [speller(sentence, marks), [...text]];
  const links = marks.filter((mark) => mark.target).sort((a, b) => a.end - b.end);
  return [...links, { end: characters.length }].flatMap(({ end, target }, index) => [
    ...spell(characters.slice(links[index - 1]?.end ?? 0, end).join("")),
    ...(target ? [element("small", {}, target)] : []),
  ]);
}

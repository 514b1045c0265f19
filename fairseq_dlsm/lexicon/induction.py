"""Induce a lexicon: find out how two domains are related, and match their words in the way that suits that."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import sparse

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.lexicon.cipher import agreement, match_cipher
from fairseq_dlsm.lexicon.contexts import Side
from fairseq_dlsm.lexicon.counts import LOW_OVERLAP, Text, common_share, sample
from fairseq_dlsm.lexicon.distant import match_distant
from fairseq_dlsm.lexicon.growing import LAST_SIZE, grow
from fairseq_dlsm.lexicon.letters import LetterRules, fold
from fairseq_dlsm.lexicon.pairs import Table
from fairseq_dlsm.lexicon.related import match_related
from fairseq_dlsm.lexicon.spelling import Spelling
from fairseq_dlsm.lexicon.table import MAX_CANDIDATES, Candidates, Direction, Lexicon

logger = logging.getLogger(__name__)

CIPHER_AGREEMENT = 0.9
LEAST_SHARE = 0.03
"""A candidate with less than this share of the best one's probability is left out."""


class _Domain:
    """A sample of a domain, in lower case if spelling may be used, with the usual way to write each word."""

    def __init__(self, name: str, sentences: Iterable[Sequence[str]], spelling: bool, seed: int) -> None:
        lines = sample(sentences, seed)
        if not lines:
            raise UserError(f"domain {name!r} has no words to induce a lexicon from; give it some text")
        self.name = name
        self.text = Text.of([[fold(word) for word in line] for line in lines] if spelling else lines)
        self.side = Side.of(self.text)
        self.written = self.text.words
        if spelling:  # A capital that starts a sentence says nothing about its word.
            forms = Counter(word for line in lines for word in line[1:])
            usual = {fold(form): form for form, _ in reversed(forms.most_common())}
            self.written = [usual.get(word, word) for word in self.text.words]

    @property
    def names(self) -> np.ndarray:
        """(V,) whether each word usually has a capital."""
        return np.array([word != form for word, form in zip(self.text.words, self.written, strict=True)])


def induce_lexicon(texts: Mapping[str, Iterable[Sequence[str]]], spelling: bool, seed: int) -> Lexicon:
    """The work of `fairseq_dlsm.lexicon.induce`."""
    if len(texts) < 2:
        raise UserError(f"a lexicon needs text of two or more domains, not {len(texts)}")
    domains = [_Domain(name, sentences, spelling, seed) for name, sentences in texts.items()]
    directions = {}
    for a, b in itertools.combinations(domains, 2):
        logger.info("matching %d words of %s with %d of %s", len(a.text) - 1, a.name, len(b.text) - 1, b.name)
        # With a fixed order, the result does not depend on the order of the mapping.
        a, b = sorted((a, b), key=lambda domain: domain.name)
        directions[a.name, b.name], directions[b.name, a.name] = _match(a, b, spelling)
    return Lexicon(tuple(texts), directions, spelling)


def _match(a: _Domain, b: _Domain, use_spelling: bool) -> tuple[Direction, Direction]:
    spelling = Spelling(a.text, b.text) if use_spelling else None
    if spelling and _overlap_after(spelling.rules[0], a.text, b.text) >= LOW_OVERLAP:
        logger.info("most words of %s and %s differ in their letters at most", a.name, b.name)
        forth, back = match_related(a.side, b.side, spelling, (a.names, b.names))
        return _respelling(a, b, forth, spelling.rules), _respelling(b, a, back, spelling.rules[::-1])
    matches = grow(a.text, b.text, _spelling_bonus(spelling) if spelling else None)
    if agreement(a.side, b.side, matches) >= CIPHER_AGREEMENT:
        logger.info("%s and %s correspond word for word", a.name, b.name)
        forth, back = match_cipher(a.side, b.side, matches, spelling)
    else:
        logger.info("%s and %s are different languages", a.name, b.name)
        forth, back = match_distant(a.side, b.side, matches, spelling)
    rules = [some.plain for some in spelling.rules] if spelling else [LetterRules()] * 2
    return (
        Direction(_entries(forth, a.written, b.written), rules[0]),
        Direction(_entries(back, b.written, a.written), rules[1]),
    )


def _overlap_after(rules: LetterRules, a: Text, b: Text) -> float:
    respelt: Counter[str] = Counter()
    for word, count in zip(a.words, a.counts.tolist(), strict=True):
        respelt[rules.respell(word)] += count
    return common_share(respelt, Counter(dict(zip(b.words, b.counts.tolist(), strict=True))))


def _spelling_bonus(spelling: Spelling) -> sparse.csr_matrix:
    pairs = spelling.lookalikes(LAST_SIZE + 1)
    bonus = 0.02 * np.minimum(spelling.log_ratios(pairs), 10)
    return sparse.csr_matrix((bonus, (pairs.rows, pairs.columns)), pairs.shape)


def _entries(table: Table, source: list[str], target: list[str], rules: LetterRules | None = None) -> Candidates:
    """The table in words. With `rules`, a word's respelling gets the probability that its pairs leave."""
    columns, probabilities = table.pairs.columns.tolist(), table.probabilities.tolist()
    left = (1 - table.pairs.totals(table.probabilities)).tolist()
    entries = {}
    for word, slots, rest in zip(source, table.pairs.top(table.probabilities, MAX_CANDIDATES), left, strict=True):
        options = Counter({target[columns[slot]]: probabilities[slot] for slot in slots if slot >= 0})
        if rules is not None and word:
            options[rules.respell(word)] += rest
        ranked = options.most_common(MAX_CANDIDATES)
        if kept := [(other, p) for other, p in ranked if p > LEAST_SHARE * ranked[0][1]]:
            total = sum(p for _, p in kept)
            entries[word] = [(other, round(p / total, 4)) for other, p in kept]
    return entries


def _respelling(source: _Domain, target: _Domain, table: Table, rules: list[LetterRules]) -> Direction:
    """A direction between related languages, whose capitals agree and so are left to the text being translated."""
    entries = _entries(table, source.text.words, target.text.words, rules[0])
    # The rules back lead to source words that the text lacks, and that the rules forth would miss.
    for word in target.text.words[1:]:
        unseen = rules[1].respell(word)
        if unseen not in entries and rules[1].plain.respell(word) != unseen and rules[0].respell(unseen) != word:
            entries[unseen] = [(word, 1.0)]
    return Direction(entries, rules[0])

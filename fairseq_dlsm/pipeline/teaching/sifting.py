"""Which of a teacher's answers are fit to learn from. A small one drops clauses, makes things up, or only copies."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from fairseq_dlsm.backbones.embedder import Embedder
from fairseq_dlsm.pipeline.teaching.asking import Answer, Classroom
from fairseq_dlsm.rewriting.checks import CHECKS
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Source, Words
from fairseq_dlsm.rewriting.seq2seq.classifier import DomainClassifier
from fairseq_dlsm.rewriting.seq2seq.respelling import respell
from fairseq_dlsm.rewriting.seq2seq.spelling import prose
from fairseq_dlsm.rewriting.seq2seq.splitting import is_cut
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.pairs import Pair
from fairseq_dlsm.text.pieces import split_words

CLOSE = 0.5
"""A word has a like in the other sentence if their vectors have this cosine."""
MOST_UNLIKE = 0.35
"""By how much the content words of either sentence may fall short of that, together."""
MOST_BACKWARD = 0.5
"""The log-odds of the target domain that an answer may lose. A classifier of words sees only part of a style."""


def sift(room: Classroom, answers: Sequence[Answer], embedder: Embedder) -> Iterator[Pair]:
    """The pairs whose answer changes the words, passes the checks, keeps the content and goes the right way."""
    classifier = DomainClassifier.learn([list(sentences) for sentences in room.sentences])
    for source, answer in answers:
        words = _words(answer, source.words, room.codec)
        if not _is_rewrite(source, words, room.profile):
            continue
        before, after = classifier.logits([source.words, words])
        if (after - before)[source.domain] - (after - before)[source.target] > MOST_BACKWARD:
            continue
        old, new = embedder.in_context([source.words, words])
        sides = (source.words, old @ new.t()), (words, new @ old.t())
        if any(_unlike(*side, room.profile) > MOST_UNLIKE for side in sides):
            continue
        texts = room.sentences[source.domain][source.words], answer if room.codec.mode == "raw" else " ".join(words)
        yield {room.corpus.domains[at]: text for at, text in zip((source.domain, source.target), texts, strict=True)}


def _words(answer: str, source: Words, codec: Codec) -> Words:
    """The answer, tokenised and cased as the corpus is."""
    if codec.mode == "raw":
        return tuple(word.token for sentence in codec.split(answer) for word in sentence.words)
    read, written = (tuple(split_words(text, codec.clitics)) for text in (prose(source), answer))
    return respell(tuple(map(str.lower, written)) if codec.casing.lowercase else written, read, source)


def _is_rewrite(source: Source, words: Words, profile: Profile) -> bool:
    old, new = ([word.lower() for word in each if any(map(str.isalnum, word))] for each in (source.words, words))
    changed = old != new or is_cut(source.words, words)
    return bool(new) and changed and not any(check(source, words, profile) for check in CHECKS)


def _unlike(words: Words, cosines: Tensor, profile: Profile) -> float:
    content = [word[-1].isalpha() and not profile.is_function_word(word) for word in words]
    return float((CLOSE - cosines.amax(1)).clamp(min=0)[content].sum())

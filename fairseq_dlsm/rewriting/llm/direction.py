"""The language model at work from one domain into another: it proposes rewrites."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from fairseq_dlsm.backbones.chat import Answer, Chat, Preamble, Question
from fairseq_dlsm.rewriting.foreign import is_foreign, with_language
from fairseq_dlsm.rewriting.llm import prompts
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Text, apply_edits, find_edits, is_word
from fairseq_dlsm.rewriting.llm.knowledge import Knowledge, StyleWord
from fairseq_dlsm.rewriting.llm.pruning import fixed_words, reasoned_edits
from fairseq_dlsm.rewriting.proposing import Source
from fairseq_dlsm.text.protecting import Terms

LEAST_SHARED = 0.25
"""An answer with less of its source's words, and of the letter triples of its content, is a reply and no rewrite."""
SHORT = 5
"""A source of fewer content words may be rewritten without a word in common, if the rewrite is short too."""


class Request(NamedTuple):
    source: Text
    terms: Sequence[StyleWord] = ()
    """The user's terms that must go from this sentence, each with what it must become, if that is given."""
    keep: Sequence[str] = ()
    follows: bool = False
    """It is the sentence after that of the request before."""
    after: str = ""
    """Or else the sentence before it, if that is in the wanted style."""
    unlisted: Sequence[StyleWord] = ()
    """Its style words that the fit does not know."""
    banned: Sequence[str] = ()
    insists: bool = False
    """The sentence has been asked for before, and style words were left."""
    leeway: int = 1
    """As for `reasoned_edits`."""


class Proposal(NamedTuple):
    text: str
    """In the source's own case and spacing, with the edits for which there is a reason."""
    doubt: float = 0.0
    """The mean surprisal of the answer's tokens under q."""
    certain: bool = False
    """It follows from the user's own pair or from the list of words, so that there is nothing to judge."""


class Direction:
    def __init__(self, chat: Chat, knowledge: Knowledge, domain: int, target: int) -> None:
        self.chat, self.knowledge = chat, knowledge
        self.contrast, self.back = Contrast(knowledge, domain, target), Contrast(knowledge, target, domain)

    @cached_property
    def preamble(self) -> Preamble:
        return prompts.rewriting(self.contrast)

    @cached_property
    def _aim(self) -> str:
        return prompts.aim(self.contrast)

    def propose(self, requests: Sequence[Request], once: bool = False) -> list[Proposal | None]:
        """A rewrite of each sentence, or None where the model gave none. What it leaves, it is asked about again."""
        proposals = [self.recall(request) for request in requests]
        open_places = [at for at, proposal in enumerate(proposals) if proposal is None]
        requests = [
            request if known else self._ruled(request) for request, known in zip(requests, proposals, strict=True)
        ]
        asked = [requests[at]._replace(follows=requests[at].follows and at - 1 in open_places) for at in open_places]
        for at, proposal in zip(open_places, self._ask(asked, [request.source for request in asked]), strict=True):
            proposals[at] = proposal
        drafts = {at: Text((proposals[at] or Proposal(requests[at].source.written)).text) for at in open_places}
        left = {at: self._left(requests[at], draft) for at, draft in drafts.items() if not once}
        places = [at for at, count in left.items() if count]
        again = self._ask([self._insisting(requests[at], drafts[at]) for at in places], [drafts[at] for at in places])
        for at, second in zip(places, again, strict=True):
            if second and self._left(requests[at], Text(second.text)) < left[at]:
                proposals[at] = second._replace(doubt=max(second.doubt, (proposals[at] or second).doubt))
        return proposals

    def recall(self, request: Request) -> Proposal | None:
        """The rewrite that needs no language model: the user's own for this sentence, or one by the list of words."""
        source = request.source
        if request.terms:
            return None
        if source.keys in self._corrections:
            old, new = self._corrections[source.keys]
            alike = apply_edits(source, new, find_edits(source, new), None, self.knowledge.codec.clitics)
            return Proposal(new.written if old.written == source.written else alike, certain=True)
        text = None if Terms(request.keep).spans(source.prose) else self.contrast.substitute(source)
        return None if text is None else Proposal(text, certain=True)

    def _ruled(self, request: Request) -> Request:
        """The rules go first, and the language model is asked only about the words that they leave."""
        source = request.source
        if request.terms or Terms(request.keep).spans(source.prose):
            return request
        text = self.contrast.by_rule(source)
        return request if text == source.written else request._replace(source=Text(text, raw=not source.tokenized))

    def knows(self, source: Text) -> bool:
        """Whether the user has given this very sentence its rewrite."""
        return source.keys in self._corrections

    def cut_down(self, request: Request, text: str) -> str:
        """A rewrite with only those edits that change a style word or a term."""
        return self._pruned(request._replace(leeway=0), Text(text))

    def _left(self, request: Request, draft: Text) -> int:
        terms = [
            term for term in (*request.terms, *request.unlisted) if f" {term.phrase} " in f" {' '.join(draft.keys)} "
        ]
        idle = _words(draft) == _words(request.source) and self.contrast.leans(draft)
        return len(self.contrast.foreign_words(draft)) + len(terms) + idle

    def _insisting(self, request: Request, draft: Text) -> Request:
        """The words that are left are banned. Where the model changed none, so are the two that lean the most."""
        contrast, terms, kept = self.contrast, list(request.terms), {key for w in request.keep for key in Text(w).keys}
        left = [word.phrase for word in contrast.foreign_words(draft)]
        if not contrast.leans(draft):
            left = [
                word for word in left if contrast.closed and contrast.is_banned(word) and word.lower() in draft.keys
            ]
        left += [word.phrase for word in request.unlisted if word.phrase in draft.keys]
        if _words(draft) == _words(request.source) and contrast.leans(draft) and not left:
            kept |= {draft.keys[at] for at in fixed_words(draft, contrast)}
            leaning = sorted((key for key in _words(draft) if key not in kept), key=lambda key: -contrast.lean(key))
            terms += [StyleWord(contrast.domain, contrast.target, key) for key in leaning[:2] if contrast.lean(key) > 0]
        banned = [word for word in (*left, *(term.phrase for term in terms)) if word not in kept and " " not in word]
        return request._replace(terms=terms, banned=banned, insists=True, follows=False, after="")

    def question(self, request: Request, draft: Text) -> Question:
        """Style words are named if they are all that has to change, or once the model has left some.

        So are those with a counterpart, and all where no other word may change.
        """
        kept = {word.lower() for word in request.keep}
        words = [word for word in self.contrast.hints(draft) if word.phrase.lower() not in kept]
        words += [word for word in request.unlisted if word.phrase in draft.keys]
        aim = self._aim if request.leeway else ""
        if aim and not request.insists and self.contrast.inflected:
            words = []
        elif aim and not request.insists and self.contrast.leans(draft, but=words):
            words = [word for word in words if word.counterpart]
        if self.preamble.examples:
            asked = prompts.question(draft.prose, [*words, *request.terms], request.keep, aim)
        else:  # Only examples show how to follow a note of style words.
            asked = prompts.without_examples(draft.prose, request.terms, request.keep, self.contrast)
        return Question(asked, draft.prose, request.follows, request.after, tuple(request.banned))

    def _ask(self, requests: Sequence[Request], drafts: Sequence[Text]) -> list[Proposal | None]:
        questions = [self.question(*case) for case in zip(requests, drafts, strict=True)]
        answers = self.chat.write(self.preamble, questions) if questions else []
        return [self._proposal(request, answer) for request, answer in zip(requests, answers, strict=True)]

    def _proposal(self, request: Request, answer: Answer) -> Proposal | None:
        line = _rewrite_in(answer, request.source.prose)
        if not line or not (self.knowledge.translates or self._is_rewrite(request.source, Text(line))):
            return None
        if self._repeats_example(request.source, Text(line)):
            return None
        doubt = -sum(token.log_probability for token in answer.tokens) / max(1, len(answer.tokens))
        return Proposal(self._pruned(request, Text(line)), doubt)

    def _repeats_example(self, source: Text, rewrite: Text) -> bool:
        """Whether the answer has the whole of an example's, though the sentence is like neither side of that."""
        own, written = set(_words(source)), f" {' '.join(_words(rewrite))} "
        quoted = (pair for pair in self._shown if len(pair[1]) >= SHORT and f" {' '.join(pair[1])} " in written)
        return any(all(2 * len(own.intersection(side)) < len(set(side)) for side in pair) for pair in quoted)

    @cached_property
    def _shown(self) -> list[list[list[str]]]:
        return [list(map(_words, pair)) for pair in prompts.shown_pairs(self.contrast)]

    def _is_rewrite(self, source: Text, rewrite: Text) -> bool:
        words = tuple(word.token for word in rewrite.words)
        profile = with_language(self.knowledge.profile, source.prose)
        if is_foreign(Source(words, self.contrast.target, self.contrast.domain), profile):
            return False
        marked = {at for span, _ in self.contrast.find(source) for at in span}
        content = [k for at, k in enumerate(source.keys) if at not in marked and not self.contrast.is_function_word(k)]
        triples, written = (
            {key[at : at + 3] for key in content for at in range(max(1, len(key) - 2))},
            rewrite.prose.lower(),
        )
        old, new = _words(source), _words(rewrite)
        shares = [sum(triple in written for triple in triples) / max(1, len(triples))]
        shares.append(sum(key in new for key in old) / max(1, len(old)))
        free = len(content) < SHORT and len(new) <= len(old) + SHORT // 2 and not self.contrast.closed
        return bool(new) and (free or max(shares) >= LEAST_SHARED)

    def _pruned(self, request: Request, rewrite: Text) -> str:
        source, codec = request.source, self.knowledge.codec
        if self.knowledge.translates:
            return apply_edits(
                source, rewrite, find_edits(source, rewrite), None if source.tokenized else True, codec.clitics
            )
        words = {word for term in (*request.terms, *request.unlisted) for word in term.phrase.split()}
        wanted = [at for at, key in enumerate(source.keys) if key in words]
        edits = reasoned_edits(source, rewrite, self.contrast, wanted, request.leeway)
        capital = codec.casing.habits.get(self.knowledge.domains[self.contrast.target].name)
        text = apply_edits(source, rewrite, edits, capital, codec.clitics)
        for term in request.terms if text.islower() else ():  # The glossary's capitals hold even there.
            text = text.replace(term.counterpart.lower(), term.counterpart)
        return text

    @cached_property
    def _corrections(self) -> dict[tuple[str, ...], tuple[Text, Text]]:
        """The user's pairs by their source's words, and sentence by sentence where both sides have as many."""
        ends, found = (self.contrast.domain, self.contrast.target), list[tuple[str, ...]]()
        for texts, inferred in self.knowledge.examples:
            if inferred is None and texts.keys() >= set(ends):
                old, new = (self.knowledge.sentences(texts[end]) for end in ends)
                found += [*(zip(old, new, strict=True) if len(old) == len(new) else ()), tuple(texts[e] for e in ends)]
        return {Text(old).keys: (Text(old), Text(new)) for old, new in found}


def _words(text: Text) -> list[str]:
    return list(filter(is_word, text.keys))


def _rewrite_in(answer: Answer, source: str) -> str:
    """The answer without an introduction, a remark after it, or quotes around it."""
    lines = [line.strip() for line in answer.text.splitlines() if line.strip()]
    if lines and lines[0].endswith(":") and not source.endswith(":"):
        del lines[0]
    if not lines or not (answer.finished or len(lines) > 1):
        return ""
    line = lines[0]
    for more in lines[1:] if answer.finished else ():  # A sentence of its own may stand on a line of its own.
        words = _words(Text(more))
        lacking = set(Text(source).keys) - set(Text(line).keys)
        if more[0] in "([*" or 2 * sum(word in lacking for word in words) < len(words) - 1:
            break
        line += f" {more}"
    if line[0] in prompts.OPENING_QUOTES and line[-1] in '"”»“' and source[0] not in prompts.OPENING_QUOTES:
        line = line[1:-1].strip()
    return "" if any(line.count(mark) > source.count(mark) for mark in "[→*") else line

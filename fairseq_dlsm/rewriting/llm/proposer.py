"""The language model as the `Proposer` and the `Retry` of a chooser. Its candidates come judged."""

from collections.abc import Callable, Sequence

from fairseq_dlsm.backbones.chat import Chat
from fairseq_dlsm.rewriting.llm import checks
from fairseq_dlsm.rewriting.llm.direction import Direction, Proposal, Request
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.judge import Judge
from fairseq_dlsm.rewriting.llm.knowledge import Knowledge, StyleWord
from fairseq_dlsm.rewriting.llm.sorting import unlisted_words
from fairseq_dlsm.rewriting.options import Search
from fairseq_dlsm.rewriting.proposing import Candidate, Failure, Source, Words
from fairseq_dlsm.text.protecting import is_field

GENTLE, BOLD = 0.25, 0.75
"""Below the first strength only style words change. Above the second every sentence is rewritten, with all edits."""
LEFT = "left"
"""The score of how much of the old style a candidate still has."""


class Proposer:
    def __init__(self, chat: Chat, knowledge: Knowledge) -> None:
        self.chat = chat
        self.adopt(knowledge)

    def adopt(self, knowledge: Knowledge) -> None:
        self.knowledge, self._judges = knowledge, dict[tuple[int, int], Judge]()

    def judge(self, domain: int, target: int) -> Judge:
        if (domain, target) not in self._judges:
            self._judges[domain, target] = Judge(Direction(self.chat, self.knowledge, domain, target))
        return self._judges[domain, target]

    def prepare(self) -> None:
        """Load the language model, and have it read the examples of the first two domains."""
        for ends in ((0, 1), (1, 0)):
            for preamble in (self.judge(*ends).direction.preamble, self.judge(*ends).reverse):
                self.chat.write(preamble, [])

    def is_off_style(self, source: Source, output: Words) -> bool:
        knowledge, ends = self.knowledge, (source.domain, source.target)
        kept = {word for span in source.protected for word in source.words[span.start : span.stop]}
        same, free = output == source.words and source.text and not kept, [w for w in output if w not in kept]
        if (detector := knowledge.detectors.get((min(ends), max(ends)))) is None:
            return self.judge(*ends).contrast.is_off_style(Text(source.text if same else " ".join(free)))
        if output == source.words and source.spelled:  # Capitals are traits too.
            free = [spelt for spelt, word in zip(source.spelled, output, strict=True) if word not in kept]
        elif knowledge.codec.mode == "raw":
            free = [knowledge.codec.decode(free, knowledge.domains[source.target].name)]
        return detector.finds(knowledge.traits(Text(source.text if same else " ".join(free))), ends[0] < ends[1])

    def __call__(self, sources: Sequence[Source], search: Search) -> list[list[Candidate]]:
        def propose(direction: Direction, places: list[int], requests: list[Request]) -> list[list[Proposal]]:
            contrast, wanted = direction.contrast, list[int]()
            for at, request in enumerate(requests):
                forced = request.terms or search.strength > BOLD or not search.checks or direction.knows(request.source)
                if forced or contrast.needs_rewriting(request.source):
                    source = sources[places[at]]
                    follows = wanted[-1:] == [at - 1] and source.before == sources[places[at - 1]].text
                    settled = source.before and not follows and not contrast.needs_rewriting(Text(source.before))
                    requests[at] = request._replace(follows=follows, after=source.before if settled else "")
                    wanted.append(at)
            unlisted = unlisted_words(self.chat, contrast, [requests[at].source for at in wanted])
            for at, words in zip(wanted, unlisted, strict=True):
                kept = " ".join(requests[at].keep).lower()
                requests[at] = requests[at]._replace(unlisted=[word for word in words if word.phrase not in kept])
            found: list[list[Proposal]] = [[] for _ in requests]
            for at, proposal in zip(wanted, direction.propose([requests[at] for at in wanted]), strict=True):
                found[at] = [proposal] if proposal else []
                if proposal and search.count > 1:
                    found[at].append(proposal._replace(text=direction.cut_down(requests[at], proposal.text)))
            return found

        return self._judged(sources, search, propose)

    def retry(
        self, sources: Sequence[Source], failures: Sequence[Sequence[Failure]], search: Search
    ) -> list[list[Candidate]]:
        """Ask again, naming the words that the first rewrite lost."""

        def propose(direction: Direction, places: list[int], requests: list[Request]) -> list[list[Proposal]]:
            failed = [Text(failures[place][0].candidate.text or "") for place in places]
            lost = [checks.lost_words(r, text, direction.contrast) for r, text in zip(requests, failed, strict=True)]
            asked = {at: r._replace(keep=[*r.keep, *lost[at]]) for at, r in enumerate(requests) if lost[at]}
            answers = dict(zip(asked, direction.propose(list(asked.values()), once=True), strict=True))
            found = []
            for at, (request, first) in enumerate(zip(requests, failed, strict=True)):
                doubt = failures[places[at]][0].candidate.scores.get("doubt", 0.0)
                least = Proposal(direction.cut_down(request, first.written), doubt)
                whole = not direction.contrast.foreign_words(Text(least.text))
                offered = [answers.get(at), least if whole else None]
                found.append([p for p in offered if p and p.text not in (first.written, request.source.written)])
            return found

        return self._judged(sources, search, propose)

    def _judged(
        self,
        sources: Sequence[Source],
        search: Search,
        propose: Callable[[Direction, list[int], list[Request]], list[list[Proposal]]],
    ) -> list[list[Candidate]]:
        """The candidates that `propose` gives for the sentences of each direction, checked and measured."""
        found: list[list[Candidate]] = [[] for _ in sources]
        for ends in dict.fromkeys((source.domain, source.target) for source in sources):
            places = [at for at, source in enumerate(sources) if (source.domain, source.target) == ends]
            judge, requests = self.judge(*ends), [self._request(sources[at], search) for at in places]
            unread = []
            for place, request, own in zip(places, requests, propose(judge.direction, places, requests), strict=True):
                for proposal in {proposal.text: proposal for proposal in own}.values():
                    found[place].append(self._candidate(sources[place], request, proposal, judge))
                    if not (proposal.certain or found[place][-1].fault or proposal.text == request.source.written):
                        unread.append((place, len(found[place]) - 1, request.source, proposal))
            if unread and (search.rated or (search.checks and search.min_confidence)):
                rows = judge.measure([row[2] for row in unread], [row[3] for row in unread])
                for (place, at, _, _), row in zip(unread, rows, strict=True):
                    found[place][at] = found[place][at]._replace(scores={**found[place][at].scores, **row})
        return found

    def _candidate(self, source: Source, request: Request, proposal: Proposal, judge: Judge) -> Candidate:
        if proposal.text == request.source.written:
            return Candidate(source.words, 0.0)
        rewrite = Text(proposal.text)
        scores = {"doubt": proposal.doubt, LEFT: float(len(judge.contrast.foreign_words(rewrite)))}
        candidate = Candidate.of_text(proposal.text, self.knowledge.codec, -proposal.doubt, scores)
        return candidate._replace(fault=None if proposal.certain else checks.refusal(request, rewrite, judge.contrast))

    def _request(self, source: Source, search: Search) -> Request:
        text = source.text or self.knowledge.codec.decode(source.words)
        spelled = source.spelled or source.words
        keep = [" ".join(spelled[span.start : span.stop]) for span in source.protected]
        terms = {text[start:end]: "" for start, end in search.avoid.spans(text)}
        terms |= {found.old: found.new for found in search.replace.within(text)} if source.glossed else {}
        words = [StyleWord(source.domain, source.target, " ".join(Text(old).keys), new) for old, new in terms.items()]
        leeway = 0 if search.strength < GENTLE else 2 if search.strength > BOLD else 1
        return Request(
            Text(text, raw=self.knowledge.codec.mode == "raw"),
            words,
            [word for word in keep if not is_field(word)],
            leeway=leeway,
        )

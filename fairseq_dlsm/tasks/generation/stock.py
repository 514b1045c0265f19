"""A network in the shape that fairseq's own `SequenceGenerator` expects.

It serves what our search lacks: ensembles, prefixes, constraints, diverse beams and n-gram blocking. A rare word that
a prefix or a constraint brings in gets a column of its own past the vocabulary, with the probability of UNK.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from fairseq.models import FairseqEncoder, FairseqEncoderDecoderModel, FairseqIncrementalDecoder
from torch import Tensor, nn

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.models.latent.interfaces import Stepper, Transducer
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE, PAD, UNK, Sentences
from fairseq_dlsm.models.search import Candidates
from fairseq_dlsm.models.vocabulary import FIRST_RARE
from fairseq_dlsm.rewriting.light.generator import Generator, Hypothesis


class Rules(NamedTuple):
    """The flags that are applied here and not by fairseq.

    Its n-gram blocking compares padding unless its CUDA extension is built, it does not normalise after the
    temperature, and its language model could not read the columns of rare words.
    """

    no_repeat_ngram_size: int = 0
    temperature: float = 1.0
    lm_model: Any = None
    lm_weight: float = 0.0


class _Stepper:
    """A network's next-word scores (B, V + R) under the rules."""

    def __init__(self, stepper: Stepper, rules: Rules, size: int, allowed: Tensor, distinct: Tensor) -> None:
        """`allowed` (B, 1 + R) is how often UNK and each rare word may be written.

        Where `distinct` (B,), each UNK stands for another word, and so is never part of a repetition.
        """
        self.stepper, self.rules, self.size, self.allowed, self.distinct = stepper, rules, size, allowed, distinct
        self.rare = allowed.new_tensor([UNK, *range(size, size + allowed.size(1) - 1)])

    def scores(self, prefix: Tensor) -> Tensor:
        """`prefix` (B, T) starts with EOS."""
        rules, written, known = self.rules, prefix[:, 1:], prefix.masked_fill(prefix >= self.size, UNK)
        scores = self.stepper.step(known[:, -1] if written.size(1) else None).log_probs
        if rules.temperature != 1:
            scores = (scores / rules.temperature).log_softmax(1).clamp_(min=IMPOSSIBLE)
        if rules.lm_model is not None:
            scores += rules.lm_weight * rules.lm_model.get_normalized_probs(rules.lm_model(known), True)[:, -1]
        spent = (written[:, :, None] == self.rare).sum(1) >= self.allowed
        rare = scores[:, UNK, None].expand_as(spent).masked_fill(spent, IMPOSSIBLE)
        scores = nn.functional.pad(scores, (0, len(self.rare) - 1)).index_copy_(1, self.rare, rare)
        if 0 < (n := rules.no_repeat_ngram_size) <= written.size(1):
            grams = written.unfold(1, n, 1)
            repeats = (grams[:, :, :-1] == written[:, None, written.size(1) - n + 1 :]).all(2)
            repeats &= ~((grams == UNK).any(2) & self.distinct[:, None])
            scores.scatter_(1, grams[:, :, -1].masked_fill(~repeats, PAD), IMPOSSIBLE)
        return scores

    def select(self, rows: Tensor) -> None:
        self.stepper.select(rows)
        self.allowed, self.distinct = self.allowed[rows], self.distinct[rows]


class _Encoder(FairseqEncoder):
    """Its output is a stepper, which fairseq reorders as it would reorder encoder states."""

    def __init__(self, dictionary: OpenDictionary, network: Transducer, rules: Rules, order: Sequence[int]) -> None:
        super().__init__(dictionary)
        self.network, self.rules, self.order = network, rules, order

    def forward(
        self, src_tokens: Tensor, source: Tensor, target: Tensor, allowed: Tensor, distinct: Tensor, **_: Any
    ) -> _Stepper:
        if self.order:
            source, target = (source.new_tensor(self.order)[domain] for domain in (source, target))
        stepper = self.network.start(self.network.encode(Sentences.of(src_tokens, source)), target)
        return _Stepper(stepper, self.rules, self.dictionary.size, allowed, distinct)

    def reorder_encoder_out(self, stepper: _Stepper, new_order: Tensor) -> _Stepper:
        stepper.select(new_order)
        return stepper


class _Decoder(FairseqIncrementalDecoder):
    def forward(self, prefix: Tensor, encoder_out: _Stepper, **_: Any) -> tuple[Tensor, None]:
        return encoder_out.scores(prefix)[:, None], None

    def get_normalized_probs(self, net_output: tuple[Tensor, None], log_probs: bool, sample: Any = None) -> Tensor:
        return net_output[0] if log_probs else net_output[0].exp()


def as_fairseq_model(
    network: Transducer, dictionary: OpenDictionary, rules: Rules | None = None, order: Sequence[int] = ()
) -> FairseqEncoderDecoderModel:
    """`network` for a `SequenceGenerator`; `generate_with` feeds it. `order` is its number for each domain."""
    return FairseqEncoderDecoderModel(_Encoder(dictionary, network, rules or Rules(), order), _Decoder(dictionary))


@torch.no_grad()
def generate_with(
    stock: Any, generator: Generator, tokens: Tensor, source: Tensor, target: Tensor, **options: Any
) -> list[list[Hypothesis]]:
    """As `generator.generate`, with the search done by `stock`, a `SequenceGenerator`.

    The `options` are its `prefix_tokens` or `constraints`.
    """
    request, size = generator.request(tokens, source, target), generator.dictionary.size
    brought = torch.cat([tokens[:, :0], *(x[:, int(name == "constraints") :] for name, x in options.items())], 1)
    words = brought[brought >= FIRST_RARE].unique()
    # A rare word of the source that is also brought in is written as itself, and needs no UNK.
    copies = torch.where(
        (tokens[:, :, None] == brought[:, None]).any(2) & (tokens >= FIRST_RARE), tokens, request.copies
    )
    counted = torch.cat([words.new_tensor([UNK]), words])
    allowed = torch.maximum(*((x[:, :, None] == counted).sum(1) for x in (copies, brought)))
    same_word = (tokens[:, :, None] == tokens[:, None]) & (copies == UNK)[:, None]
    inputs = {"src_tokens": request.source.tokens, "src_lengths": request.source.lengths, "allowed": allowed}
    inputs.update(source=source, target=target, distinct=same_word.sum(2).amax(1) <= 1)
    options = {name: x.where(x < FIRST_RARE, size + (x[:, :, None] > words).sum(2)) for name, x in options.items()}

    stock.vocab_size = stock.search.vocab_size = size + len(words)
    stock.max_len = min(stock.max_len, generator.max_length)
    found = _candidates(
        stock.generate(None, {"net_input": inputs, "id": torch.arange(len(tokens)).to(tokens)}, **options),
        stock.beam_size,
    )
    found = found._replace(tokens=torch.cat([torch.arange(size), words.cpu()])[found.tokens])
    results = generator.hypotheses(tokens, request._replace(copies=copies), found, generator.decoding.lenpen)
    for sentence, hypotheses in zip(tokens, results, strict=True):
        if not hypotheses:
            text = " ".join(generator.dictionary[word] for word in sentence.tolist() if word > EOS)
            raise UserError(
                f"no output for {text[:60]!r} meets --constraints, --prefix-size, --no-repeat-ngram-size and the "
                "limits on length together; relax one, or raise --beam"
            )
    return results


def _candidates(results: list[list[Hypothesis]], beam: int) -> Candidates:
    # --match-source-len rules an output out by its total alone, and ours are summed anew from the words' scores.
    results = [[output for output in outputs if output["score"] > -torch.inf] or outputs for outputs in results]
    longest = max((len(output["tokens"]) for outputs in results for output in outputs), default=1)
    found = Candidates(torch.full((len(results), beam, longest), PAD), torch.zeros(len(results), beam, longest))
    for row, outputs in enumerate(results):
        found.scores[row, len(outputs) :] = IMPOSSIBLE
        for place, output in enumerate(outputs):
            found.tokens[row, place, : len(output["tokens"])] = output["tokens"]
            found.scores[row, place, : len(output["tokens"])] = output["positional_scores"]
    return found

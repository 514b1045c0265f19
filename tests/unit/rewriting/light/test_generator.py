"""What a user may expect of any way to decode."""

import pytest
import tiny_networks as tiny
import torch
from fairseq.sequence_generator import SequenceGenerator

from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.sentences import EOS, PAD, UNK
from fairseq_dlsm.models.search import Candidates
from fairseq_dlsm.rewriting.light.generator import Decoding, Generator, align
from fairseq_dlsm.tasks.data.dataset import padded
from fairseq_dlsm.tasks.generation.stock import as_fairseq_model, generate_with

SEARCHES = {
    "greedy": {"beam": 1},
    "beam": {"beam": 3, "nbest": 3},
    "guided": {"beam": 2, "nbest": 2, "strength": 0.5},
}
LINES = ["w0 w5 w1", "w3 w6 w0 w6 w2 w7 w1", "w4", "", "w1 Zoe w2 Yann"]
DOMAINS = torch.tensor([0, 1, 1, 0, 0])


def generator(name, **settings):
    dictionary = tiny.vocabulary(8)
    decoding = Decoding(**{"max_len_a": 1, "max_len_b": 2, **settings})
    return Generator(tiny.network(name, dictionary).eval(), dictionary, decoding, tiny.priors(dictionary))


def batch(searcher, lines, domains):
    return padded([searcher.dictionary.open_ids(line.split()) for line in lines]), domains, 1 - domains


def text(searcher, hypothesis):
    assert hypothesis["tokens"][-1] == EOS
    return [searcher.dictionary[word] for word in hypothesis["tokens"][:-1].tolist()]


def assert_same(results, expected):
    for ours, theirs in zip(results, expected, strict=True):
        assert [h["tokens"].tolist() for h in ours] == [h["tokens"].tolist() for h in theirs]
        assert [h["score"] for h in ours] == pytest.approx([h["score"] for h in theirs], abs=1e-3)


@pytest.mark.parametrize("name", tiny.NETWORKS)
@pytest.mark.parametrize("search", SEARCHES)
def test_a_sentence_decodes_the_same_alone_in_a_batch_and_the_gpu_way(monkeypatch, name, search):
    searcher = generator(name, **SEARCHES[search])
    together = searcher.generate(*batch(searcher, LINES, DOMAINS))
    assert all(together)
    alone = [searcher.generate(*batch(searcher, [line], DOMAINS[row, None]))[0] for row, line in enumerate(LINES)]
    assert_same(alone, together)
    monkeypatch.setattr(draw, "sync_period", lambda device: draw.STEPS_BETWEEN_SYNCS)
    assert_same(searcher.generate(*batch(searcher, LINES, DOMAINS)), together)


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
@pytest.mark.parametrize(
    "settings",
    [
        {"beam": 30, "nbest": 30},
        {"beam": 12, "nbest": 12, "strength": 1},
        {"sampling": True, "nbest": 30, "temperature": 9},
    ],
)
def test_only_words_are_written_and_no_rare_word_twice(name, settings):
    searcher = generator(name, **settings)
    for line, hypotheses in zip(LINES, searcher.generate(*batch(searcher, LINES, DOMAINS)), strict=True):
        scores = [hypothesis["score"] for hypothesis in hypotheses]
        assert scores and scores == sorted(scores, reverse=True)
        for words in (text(searcher, hypothesis) for hypothesis in hypotheses):
            assert set(words) <= {*(f"w{n}" for n in range(8)), *line.split()}
            assert words.count("Zoe") <= 1 and words.count("Yann") <= 1
            assert 1 <= len(words) <= len(line.split()) + 2 if line else not words


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_guidance_never_cuts_a_sentence_short_unless_the_limit_does(name):
    line = " ".join(f"w{n % 8}" for n in range(12))
    for limits, lengths in (({}, range(8, 15)), ({"max_len_a": 0, "max_len_b": 4}, [4])):
        searcher = generator(name, beam=6, nbest=6, strength=1, **limits)
        (hypotheses,) = searcher.generate(*batch(searcher, [line], DOMAINS[:1]))
        assert len(hypotheses) == 6
        assert all(len(text(searcher, hypothesis)) in lengths for hypothesis in hypotheses)


@pytest.mark.parametrize("name", tiny.NETWORKS)
def test_greedy_search_writes_the_words_of_fairseqs(name):
    searcher = generator(name, beam=1, max_len_a=0, max_len_b=6)
    model = as_fairseq_model(searcher.network, searcher.dictionary)
    stock = SequenceGenerator([model], searcher.dictionary, beam_size=1, max_len_b=6)
    inputs = batch(searcher, LINES[:3] + LINES[4:], DOMAINS[:4])
    ours, theirs = searcher.generate(*inputs), generate_with(stock, searcher, *inputs)
    assert [text(searcher, best) for (best,) in ours] == [text(searcher, best) for (best,) in theirs]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("w0 ? w1 w2 ? w3", "w0 Zoe w1 w2 Yann w3"),
        ("w7 ? ? w7", "w7 Zoe Yann w7"),
        ("w0 w1 w2 ? w3", "w0 w1 w2 Yann w3"),
        ("w0 ? w1 w5", "w0 Zoe w1 w5"),
    ],
)
def test_rare_words_come_back_in_their_places(output, expected):
    searcher = generator("light")
    inputs = batch(searcher, ["w0 Zoe w1 w2 Yann w3"], DOMAINS[:1])
    tokens = torch.tensor([[[*map(searcher.dictionary.known_index, output.split()), EOS, PAD]]])
    ((best,),) = searcher.hypotheses(inputs[0], searcher.request(*inputs), Candidates(tokens, 0.0 * tokens), 1)
    assert text(searcher, best) == expected.split()


def test_every_unknown_word_is_linked_to_one_of_its_own():
    torch.manual_seed(0)
    for source, output in torch.randint(UNK, UNK + 3, (300, 2, 7)).tolist():
        if output.count(UNK) <= source.count(UNK):
            origins = [origin for origin, position in align(source, output) if output[position] == UNK]
            assert len(set(origins)) == output.count(UNK) and all(source[origin] == UNK for origin in origins)

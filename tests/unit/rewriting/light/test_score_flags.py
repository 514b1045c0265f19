"""--temperature and --lenpen change the scores as they do in fairseq."""

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models.search import Constrained
from fairseq_dlsm.rewriting.light.generator import Decoding, Generator

DICTIONARY = tiny.vocabulary(8)

pytestmark = pytest.mark.usefixtures("no_gradient")


@pytest.mark.parametrize("temperature", [0.5, 3])
def test_temperature_divides_the_logits(temperature):
    network, x = tiny.network("lstm", DICTIONARY), tiny.mixed_batch()
    plain, stepper = (network.start(network.encode(x), 1 - x.domain) for _ in range(2))
    tempered = Constrained(stepper, torch.ones_like(x.domain), min_length=0, temperature=temperature)
    expected = (plain.step(None).log_probs / temperature).softmax(1)
    torch.testing.assert_close(tempered.step(None).log_probs.exp(), expected)


@pytest.mark.parametrize("lenpen", [0.0, 0.5, 1.0])
def test_a_score_is_the_sum_over_a_power_of_the_length(lenpen):
    x, decoding = tiny.mixed_batch(), Decoding(beam=3, nbest=3, lenpen=lenpen, max_len_a=1, max_len_b=1)
    searcher = Generator(tiny.network("lstm", DICTIONARY).eval(), DICTIONARY, decoding)
    found = [hypothesis for best in searcher.generate(x.tokens, x.domain, 1 - x.domain) for hypothesis in best]
    expected = [float(each["positional_scores"].sum()) / len(each["tokens"]) ** lenpen for each in found]
    assert len(found) == 15
    assert [each["score"] for each in found] == pytest.approx(expected, abs=1e-4)

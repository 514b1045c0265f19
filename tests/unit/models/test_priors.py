"""The priors say what fairseq's language models say, however they are asked."""

import pytest
import tiny_networks as tiny
import torch

from fairseq_dlsm.models.domain_priors import Priors
from fairseq_dlsm.models.latent.interfaces import word_scores
from fairseq_dlsm.models.latent.sentences import BLANK, EOS, Sentences
from fairseq_dlsm.models.lstm_prior import LstmPrior

DICTIONARY = tiny.vocabulary(8)
BATCH = tiny.mixed_batch()

each_family = pytest.mark.parametrize("family", tiny.PRIOR_SETTINGS)


@each_family
@pytest.mark.parametrize("bos", [False, True])
def test_each_sentence_is_scored_by_the_model_of_its_domain(family, bos):
    priors, expected = tiny.priors(DICTIONARY, family, add_bos_token=bos), []
    for row, domain in enumerate(BATCH.domain.tolist()):
        previous = [BLANK if bos else EOS, *tiny.alone(BATCH, row).tokens[0, :-1].tolist()]
        expected.append(priors.models[domain].model(torch.tensor([previous]))[0][0].log_softmax(1))
    torch.testing.assert_close(priors.predict(BATCH), torch.cat(expected))


@each_family
def test_they_step_as_they_predict(family):
    priors = tiny.priors(DICTIONARY, family)
    torch.testing.assert_close(tiny.step_through(priors.start(BATCH.domain), BATCH), priors.predict(BATCH))


@each_family
@pytest.mark.parametrize("rows", [[4, 3, 2, 1, 0], [3, 1, 1], [0, 3, 0]])
def test_a_stepper_goes_on_with_any_rows(family, rows):
    priors, rows = tiny.priors(DICTIONARY, family), torch.tensor(rows)
    whole, part = priors.start(BATCH.domain), priors.start(BATCH.domain)
    for word in (None, BATCH.tokens[:, 0]):
        whole.step(word), part.step(word)
    part.select(rows)
    word = torch.tensor([9, 10, 4, 6, 4])
    torch.testing.assert_close(part.step(word[rows]).log_probs, whole.step(word).log_probs[rows])


@each_family
def test_the_gradient_to_relaxed_words_is_that_of_one_hot_vectors(family):
    priors, x = tiny.priors(DICTIONARY, family), tiny.alone(BATCH, 1)
    soft = torch.rand(len(x.where), len(DICTIONARY), requires_grad=True)
    relaxed = Sentences(x.tokens, x.domain, x.where, soft)
    ours = relaxed.pick(priors.predict(relaxed)).sum()

    model = priors.models[1].model
    table = model.decoder.embed_tokens
    one_hots = torch.nn.functional.one_hot(x.tokens[0], len(DICTIONARY)) + soft - soft.detach()
    with table.register_forward_hook(
        lambda *_: torch.cat([table.weight[EOS, None], one_hots[:-1] @ table.weight])[None]
    ):
        dense = (model(x.tokens.roll(1))[0][0].log_softmax(1) * one_hots).sum()
    torch.testing.assert_close(*(torch.autograd.grad(score, soft) for score in (ours, dense)))


@pytest.mark.parametrize("bos", [False, True])
def test_sentences_that_start_alike_are_scored_as_if_each_stood_alone(bos):
    stock = tiny.priors(DICTIONARY, add_bos_token=bos, decoder_out_embed_dim=6, share_decoder_input_output_embed=True)
    stored = [{"settings": {"add_bos_token": bos}, "weights": prior.model.state_dict()} for prior in stock.models]
    rows = [[4, 5, 6, EOS], [4, 5, EOS], [7, 5, 6, EOS], [4, 5, 6, EOS], [4, 5, 7, 8, 6, EOS], [EOS], [4, 5, EOS]]
    batch = tiny.sentences(rows, [0, 0, 0, 0, 0, 1, 1])
    found = word_scores(Priors([LstmPrior(prior, len(DICTIONARY)) for prior in stored]), batch)
    torch.testing.assert_close(found, batch.unpack(batch.pick(stock.predict(batch))))

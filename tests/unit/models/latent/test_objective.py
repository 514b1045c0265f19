"""The ELBO, its KL term and its estimators against enumeration."""

import itertools
from unittest import mock

import pytest
import tiny_networks as tiny
import torch
from torch.distributions import Categorical, kl_divergence

from fairseq_dlsm.models.latent import rollout
from fairseq_dlsm.models.latent.divergence import stepwise_kl
from fairseq_dlsm.models.latent.objective import Objective, annealed, elbo, training_loss
from fairseq_dlsm.models.latent.sentences import EOS, PAD, UNK, Sentences

SMALL = tiny.vocabulary(2)
LIMIT = 3


def writing(latents):
    """Make the sampler write these sentences, one a row."""
    steps = iter([row[time] for row in latents if time < len(row)] for time in itertools.count())
    return mock.patch.object(rollout, "sample", lambda log_probs: (torch.tensor(next(steps)), None))


def enumerated(network, priors, x, limit=LIMIT):
    """All latents of one sentence, with log q(y | x), log p(x | y) and log prior(y). EOS is certain at the limit."""
    latents = tiny.every_sentence(SMALL, limit)
    y = tiny.sentences(latents, 1 - int(x.domain))
    copies = Sentences.of(x.tokens.expand(len(latents), -1), x.domain.expand(len(latents)))
    log_q = tiny.word_scores(network, x, y)[:, : limit - 1].sum(1)
    return latents, log_q, tiny.word_scores(network, y, copies).sum(1), y.unpack(y.pick(priors.predict(y))).sum(1)


@pytest.mark.parametrize("name", tiny.NETWORKS)
@torch.no_grad()
def test_elbo_is_the_log_marginal_less_the_gap_to_the_posterior(name):
    network, priors, x = tiny.network(name, SMALL), tiny.priors(SMALL), tiny.sentences([[4, 5, EOS]], 0)
    latents, log_q, log_p, log_prior = enumerated(network, priors, x)
    copies = tiny.sentences([[4, 5, EOS]] * len(latents), 0)
    with writing(latents):
        estimates = elbo(network, priors, copies, 1 - copies.domain, torch.full((len(latents),), LIMIT))

    expected, marginal = log_q.exp() @ estimates, (log_p + log_prior).logsumexp(0)
    assert log_q.exp().sum() == pytest.approx(1, abs=1e-5)
    assert expected < marginal
    torch.testing.assert_close(marginal - expected, log_q.exp() @ (log_q - (log_p + log_prior - marginal)))


@pytest.mark.parametrize("name", tiny.NETWORKS)
@pytest.mark.parametrize("per_token", [False, True])
def test_reinforce_has_the_exact_gradient_in_expectation(name, per_token):
    """Two sentences, so that each is the other's baseline."""
    network, priors = tiny.network(name, SMALL), tiny.priors(SMALL)
    x = tiny.sentences([[4, 5, EOS], [5, EOS]], [0, 1])
    reinforce = {"reconstruction_gradient": "reinforce", "kl_estimator": "reinforce"}
    objective = Objective(kl_weight=0.7, per_token=per_token, max_length=2, **reinforce)
    exact, outcomes = 0, []
    for row in range(2):
        latents, log_q, log_p, log_prior = enumerated(network, priors, tiny.alone(x, row), limit=2)
        lengths = (x.lengths[row], torch.tensor([len(latent) for latent in latents])) if per_token else (1, 1)
        exact = exact + log_q.exp() @ (-log_p / lengths[0] + 0.7 * (log_q - log_prior) / lengths[1])
        outcomes.append(list(zip(latents, log_q.exp().tolist(), strict=True)))

    estimated = 0
    for (first, chance), (second, other_chance) in itertools.product(*outcomes):
        with writing([first, second]):
            estimated += chance * other_chance * training_loss(network, priors, x, 1 - x.domain, objective).loss

    torch.testing.assert_close(estimated, exact)
    torch.testing.assert_close(tiny.gradient(estimated, network), tiny.gradient(exact, network), atol=5e-5, rtol=1e-3)


@pytest.mark.parametrize("name", tiny.NETWORKS)
@pytest.mark.parametrize("entropy", [True, False])
@torch.no_grad()
def test_stepwise_kl_averages_to_the_kl_between_whole_sentences(name, entropy):
    """The outcomes are the sentences of up to three words, and the unfinished prefixes of three."""
    network, priors = tiny.network(name, SMALL), tiny.priors(SMALL)
    y = tiny.sentences([row[:LIMIT] for row in tiny.every_sentence(SMALL, LIMIT + 1)], 1)
    q = network.predict(network.encode(tiny.sentences([[4, 5, EOS]] * len(y.tokens), 0)), y)
    log_q, log_prior = (y.unpack(y.pick(log_probs)).sum(1) for log_probs in (q.log_probs, priors.predict(y)))

    assert log_q.exp().sum() == pytest.approx(1, abs=1e-5)
    expected = log_q.exp() @ (log_q * entropy - log_prior)
    torch.testing.assert_close(log_q.exp() @ stepwise_kl(y, q, priors, entropy), expected)


def plain_stepwise_kl(network, priors, x, y, entropy):
    """One sentence at a time, word by word, with torch's own KL. The prefixes are constants."""
    totals = []
    for row in range(len(x.tokens)):
        latent, total = tiny.alone(y, row), 0
        steppers = network.start(network.encode(tiny.alone(x, row)), latent.domain), priors.start(latent.domain)
        for word in [None, *latent.tokens[0, :-1, None]]:
            q, prior = (Categorical(logits=stepper.step(word).log_probs[0]) for stepper in steppers)
            total = total + kl_divergence(q, prior) + (0 if entropy else q.entropy())
        totals.append(total)
    return torch.stack(totals)


@pytest.mark.parametrize("name", ["lstm", "transformer"])
@pytest.mark.parametrize("entropy", [True, False])
def test_the_stepwise_kl_of_the_loss_has_the_gradient_of_a_plain_one(name, entropy):
    dictionary, x = tiny.vocabulary(8), tiny.mixed_batch()
    network, priors = tiny.network(name, dictionary), tiny.priors(dictionary)
    objective = Objective(kl_weight=0.7, kl_estimator="exact", entropy=entropy, length_margin=1)
    with_kl, without = (training_loss(network, prior, x, 1 - x.domain, objective).loss for prior in (priors, None))
    with torch.no_grad():
        stepper = network.start(network.encode(x), 1 - x.domain)
        y = rollout.rollout(stepper, 1 - x.domain, objective.limits(x), rollout.greedy).sentences

    ours, plain = with_kl - without, 0.7 * (plain_stepwise_kl(network, priors, x, y, entropy) / y.lengths).sum()
    torch.testing.assert_close(ours, plain)
    assert (expected := tiny.gradient(plain, network)).norm() > 0.1
    torch.testing.assert_close(tiny.gradient(ours, network), expected, atol=2e-5, rtol=1e-3)


class FixedPrior:
    def predict(self, sentences):
        logits = torch.randn(len(sentences.where), 13, generator=torch.Generator().manual_seed(0))
        return logits.log_softmax(1)


@torch.no_grad()
def test_shortlist_kl_is_the_kl_with_the_unlisted_words_as_one():
    network, x = tiny.network("light", tiny.vocabulary(8)), tiny.mixed_batch()
    y = Sentences(x.tokens, 1 - x.domain, x.where)
    q = network.predict(network.encode(x), y, shortlist=True)
    expected = torch.zeros(len(x.tokens))
    for row, probs, extra, prior in zip(y.row, q.log_probs.exp(), q.extra, FixedPrior().predict(y).exp(), strict=True):
        listed = {word: probs[word] for word in range(EOS, network.head)}
        listed |= {word: probs[network.head + place] for place, word in enumerate(extra.tolist()) if word != PAD}
        assert set(listed) == {*range(EOS, network.head), *x.tokens[row].tolist()} - {PAD}
        pairs = [(chance, prior[word]) for word, chance in listed.items()]
        pairs.append((probs[PAD], sum(prior[word] for word in range(PAD, 13) if word not in listed)))
        expected[row] += sum(own * (own / other).log() for own, other in pairs)
    torch.testing.assert_close(stepwise_kl(y, q, FixedPrior()), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_shortlist_kl_is_below_the_whole_kl():
    network, x = tiny.network("light", tiny.vocabulary(8)), tiny.sentences([[4, 5, EOS], [6, UNK, 7, 4, EOS]], 0)
    y = Sentences(x.tokens, 1 - x.domain, x.where)
    coarse, whole = (stepwise_kl(y, network.predict(network.encode(x), y, s), FixedPrior()) for s in (True, False))
    assert (coarse > 0).all() and (coarse < whole).all()


@pytest.mark.parametrize("name", tiny.NETWORKS)
def test_every_pair_of_estimators_trains_every_parameter(name):
    dictionary, x = tiny.vocabulary(8), tiny.mixed_batch()
    network, priors = tiny.network(name, dictionary, dropout=0.1), tiny.priors(dictionary)
    for reconstruction, kl in itertools.product(("stop", "gumbel", "reinforce"), ("gumbel", "reinforce", "exact")):
        objective = Objective(reconstruction_gradient=reconstruction, kl_estimator=kl, length_margin=1)
        network.zero_grad()
        training_loss(network, priors, x, 1 - x.domain, objective, alpha=0.5).loss.backward()
        for key, parameter in network.named_parameters():
            assert parameter.grad is not None and parameter.grad.isfinite().all(), (reconstruction, kl, key)
            # A bias on the keys of dot-product attention moves all energies alike, so nothing can train it.
            assert key.endswith("k_proj.bias") or parameter.grad.abs().max() > 1e-5, (reconstruction, kl, key)


def test_a_gumbel_kl_leaves_the_gradient_of_reinforce_alone():
    dictionary, x, gradients = tiny.vocabulary(8), tiny.mixed_batch(), []
    for kl in ("reinforce", "gumbel"):
        network, priors = tiny.network("light", dictionary), tiny.priors(dictionary)
        objective = Objective(kl_weight=1e-9, reconstruction_gradient="reinforce", kl_estimator=kl)
        torch.manual_seed(0)
        training_loss(network, priors, x, 1 - x.domain, objective).loss.backward()
        gradients.append([parameter.grad for parameter in network.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_straight_through_is_the_product_with_one_hot_vectors():
    torch.manual_seed(0)
    x = tiny.mixed_batch()
    logits, table, scores = (torch.randn(*shape, requires_grad=True) for shape in ((22, 13), (13, 4), (22, 13)))
    soft, probe = logits.softmax(1), torch.randn(22, 4)
    relaxed = Sentences(x.tokens, x.domain, x.where, soft)
    one_hots = torch.nn.functional.one_hot(x.pack(x.tokens), 13) + soft - soft.detach()
    ours = (x.pack(relaxed.embed(table)) * probe).sum() + relaxed.pick(scores).square().sum()
    dense = (one_hots @ table * probe).sum() + (one_hots * scores).sum(1).square().sum()
    torch.testing.assert_close(ours, dense)
    grads = [torch.autograd.grad(loss, (logits, table, scores), retain_graph=True) for loss in (ours, dense)]
    torch.testing.assert_close(*grads)


def test_alpha_holds_then_falls_to_its_floor():
    alphas = [annealed(update, start=10, duration=20, floor=0.5) for update in (0, 10, 20, 30, 99)]
    assert alphas == [1, 1, 0.75, 0.5, 0.5]
    assert [annealed(update, start=10, duration=0, floor=0) for update in (9, 10)] == [1, 0]


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
@pytest.mark.parametrize("estimator", ["gumbel", "exact"])
def test_nothing_as_wide_as_the_vocabulary_is_kept_for_padding(name, estimator):
    dictionary = tiny.vocabulary(32000)
    network, priors = tiny.network(name, dictionary), tiny.priors(dictionary)
    x = tiny.sentences([[4] * 15 + [EOS]] + [[5, EOS]] * 15, [0, 1] * 8)
    objective, sizes = Objective(kl_estimator=estimator, length_ratio=1, length_margin=0), []
    with torch.autograd.graph.saved_tensors_hooks(lambda kept: sizes.append(kept.numel()), lambda _: None):
        training_loss(network, priors, x, 1 - x.domain, objective, alpha=0.5)
    assert len(dictionary) * len(x.where) // 2 <= max(sizes) <= 2 * len(x.where) * len(dictionary)

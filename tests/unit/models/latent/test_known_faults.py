"""The faults of the authors' code do not recur."""

import pytest
import tiny_networks as tiny
import torch
from fairseq.optim.sgd import SGD

from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.interfaces import Distribution
from fairseq_dlsm.models.latent.objective import Objective, training_loss
from fairseq_dlsm.models.latent.sentences import EOS, IMPOSSIBLE
from fairseq_dlsm.pipeline.prepare import PrepareOptions, prepare
from fairseq_dlsm.tasks.criteria.elbo import ElboConfig, ElboCriterion
from fairseq_dlsm.tasks.transfer import TransferTask
from fairseq_dlsm.tasks.transfer_config import TransferConfig
from fairseq_dlsm.text.corpus import Corpus

DICTIONARY = tiny.vocabulary(8)


@pytest.mark.parametrize("name", tiny.NETWORKS)
@pytest.mark.parametrize("estimator", ["gumbel", "exact"])
@torch.no_grad()
def test_each_term_is_the_same_alone_and_in_a_batch(same_noise_for_all_rows, name, estimator):
    """Theirs attended to padding, and divided the entropy by another sentence's length."""
    network, priors, x = tiny.network(name, DICTIONARY), tiny.priors(DICTIONARY), tiny.mixed_batch()

    def terms(batch):
        objective = Objective(kl_estimator=estimator, length_margin=1)
        return torch.stack(training_loss(network, priors, batch, 1 - batch.domain, objective, alpha=0.5))

    torch.testing.assert_close(terms(x), sum(terms(tiny.alone(x, row)) for row in range(len(x.tokens))))


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_every_domain_embedding_trains(name):
    network, x = tiny.network(name, DICTIONARY), tiny.mixed_batch()
    training_loss(network, None, x, 1 - x.domain, Objective()).loss.backward()
    table = getattr(network.domains, "weight", network.domains)
    assert (table.grad.norm(dim=1) > 1e-4).all()


@pytest.mark.parametrize("length", [1, 4, 5, 6, 11])
def test_pooling_keeps_the_last_positions(length):
    network, x = tiny.network("lstm", DICTIONARY), tiny.sentences([[4] * (length - 1) + [EOS], [5] * 12 + [EOS]], 0)
    network.window = 5
    memory = network.encode(x)
    states = network.encoder(x.embed(network.words.weight), x.lengths)[0][0, :length]
    pooled = torch.stack([window.amax(0) for window in states.split(5)])
    torch.testing.assert_close(memory["keys"][0, memory["visible"][0]], network.key(pooled))


def test_a_latent_can_be_as_long_as_a_long_sentence():
    class Endless:
        def step(self, word, soft=None):
            return Distribution(torch.tensor([[IMPOSSIBLE] * 4 + [0]]))

    x = tiny.sentences([[4] * 60 + [EOS]], 0)
    assert draw.rollout(Endless(), x.domain, Objective().limits(x), draw.sample).sentences.lengths > 61


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    for domain, word in (("neg", "bad"), ("pos", "good")):
        for split in ("train", "valid"):
            (folder / f"{split}.{domain}").write_text(f"the food is {word}\n{word} food\n" * 2)
    prepare(Corpus.open(folder), folder / "data", PrepareOptions())
    return folder / "data"


class Run:
    """A newly started training process."""

    def __init__(self, data, family="lstm_lm"):
        self.task = TransferTask(TransferConfig(data=str(data), seed=1))
        self.task.priors = tiny.priors(self.task.dictionary, family)
        self.model = tiny.model("lstm", self.task.dictionary, dropout=0.3)
        self.criterion = ElboCriterion(ElboConfig(anneal_updates=100), self.task)
        self.optimizer = SGD(type("Flags", (), {"lr": [1], "momentum": 0, "weight_decay": 0.1}), self.parameters())
        self.task.load_dataset("valid", epoch=1)
        dataset = self.task.dataset("valid")
        self.batch = dataset.collater([dataset[index] for index in range(len(dataset))])

    def parameters(self):
        """What fairseq's trainer hands to the optimiser."""
        return [*self.model.parameters(), *self.criterion.parameters()]

    def train(self, update):
        self.criterion.train()
        return self.task.train_step(self.batch, self.model, self.criterion, self.optimizer, update)[2]


def test_a_resumed_run_goes_on_with_its_alpha(data):
    log = Run(data).train(update=75)
    assert log["alpha"] / log["nsentences"] == pytest.approx(0.25)


def test_validation_does_not_depend_on_alpha(data):
    run, logs = Run(data), []
    for update in (0, 90):
        run.train(update)
        logs.append(run.task.valid_step(run.batch, run.model, run.criterion)[2])
    assert (logs[0]["loss"], logs[0]["elbo"]) == (logs[1]["loss"], logs[1]["elbo"])


@pytest.mark.parametrize("family", tiny.PRIOR_SETTINGS)
def test_training_neither_changes_the_priors_nor_gives_them_dropout(data, family):
    run, y = Run(data, family), tiny.sentences([[4, 5, 6, EOS]] * 2, [0, 1])
    before, weights = run.task.priors.predict(y), [parameter.clone() for parameter in run.parameters()]
    run.train(update=0)
    run.optimizer.step()

    assert not any(map(torch.equal, weights, run.parameters()))
    assert torch.equal(run.task.priors.predict(y), before)
    assert all(p.grad is None for prior in run.task.priors.models for p in prior.model.parameters())

"""The Transformer's cached steps against fairseq's own teacher-forced layers."""

from types import SimpleNamespace

import pytest
import torch

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.models.latent import rollout as draw
from fairseq_dlsm.models.latent.interfaces import select_rows
from fairseq_dlsm.models.latent.sentences import EOS, PAD, Sentences
from fairseq_dlsm.models.transformer import TransformerConfig, TransformerModel

WORDS = 12
SOURCE = Sentences.of(
    torch.tensor([[4, 5, 6, 7, EOS], [8, EOS, PAD, PAD, PAD], [9, 4, EOS, PAD, PAD]]), torch.tensor([0, 1, 0])
)
TARGET = Sentences.of(torch.tensor([[5, 5, 9, EOS], [6, 7, 11, EOS], [10, 4, 4, EOS]]), torch.tensor([1, 0, 1]))
LAYOUTS = [{}, {"separate_embeddings": True, "activation_fn": "relu"}, {"output_transform": True, "domain_bias": True}]


def build(**settings):
    torch.manual_seed(0)
    cfg = TransformerConfig(**{"embed_dim": 16, "ffn_dim": 24, "layers": 2, "heads": 2, "dropout": 0.0, **settings})
    task = SimpleNamespace(source_dictionary=OpenDictionary([str(i) for i in range(WORDS)]), domains=["a", "b"])
    model = TransformerModel.build_model(cfg, task)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def stepwise(network, memory, target, soft=None):
    """(B * T, V) for a target without padding."""
    stepper = network.start(memory, target.domain)
    steps = [stepper.step(None).log_probs]
    for time, word in enumerate(target.tokens.unbind(1)[:-1]):
        steps.append(stepper.step(word, None if soft is None else target.unpack(soft)[:, time]).log_probs)
    return torch.stack(steps, 1).flatten(0, 1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_steps_have_the_values_and_gradients_of_teacher_forcing(layout):
    network = build(**layout).network
    soft = torch.rand(len(TARGET.where), WORDS, requires_grad=True)
    relaxed = Sentences(TARGET.tokens, TARGET.domain, TARGET.where, soft)
    forced = network.predict(network.encode(SOURCE), relaxed).log_probs
    stepped = stepwise(network, network.encode(SOURCE), TARGET, soft)
    torch.testing.assert_close(stepped, forced)
    inputs = [soft, *network.parameters()]
    expected, actual = (torch.autograd.grad(TARGET.pick(result).sum(), inputs) for result in (forced, stepped))
    assert expected[0].abs().sum() > 0
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_relaxed_words_get_the_gradient_of_one_hot_vectors():
    network = build().network
    soft = torch.rand(len(SOURCE.where), WORDS, requires_grad=True)
    inputs = []
    network.embeddings[0].register_forward_pre_hook(lambda module, args: inputs.append(args[0]))
    states = network.encode(Sentences(SOURCE.tokens, SOURCE.domain, SOURCE.where, soft))["states"]
    to_soft, to_vectors = torch.autograd.grad(states[:, :, 0].sum(), [soft, inputs[0]])
    torch.testing.assert_close(to_soft, SOURCE.pack(to_vectors[:, 1:]) @ network.embeddings[0].words.t())


@pytest.mark.parametrize("rows", [[2, 0, 1], [1], [0, 0, 2, 2]])
@torch.no_grad()
def test_selected_rows_go_on_as_if_alone(rows):
    network, rows = build().network, torch.tensor(rows)
    memory = network.encode(SOURCE)
    late, early = network.start(memory, TARGET.domain), network.start(select_rows(memory, rows), TARGET.domain[rows])
    late.step(None), early.step(None)
    late.select(rows)
    torch.testing.assert_close(late.step(TARGET.tokens[rows, 0]), early.step(TARGET.tokens[rows, 0]))


@torch.no_grad()
def test_padding_is_zero_in_memory_and_changes_nothing():
    network = build().network
    memory, alone = network.encode(SOURCE), network.encode(Sentences.of(SOURCE.tokens[1:2, :2], SOURCE.domain[1:2]))
    assert not memory["states"][~memory["visible"]].any()
    torch.testing.assert_close(
        network.predict(alone, Sentences.of(TARGET.tokens[1:2], TARGET.domain[1:2])).log_probs,
        TARGET.unpack(network.predict(memory, TARGET).log_probs)[1],
    )


@torch.no_grad()
def test_both_domains_matter():
    network = build().network
    memory = network.encode(SOURCE)
    assert not torch.allclose(memory["states"], network.encode(Sentences.of(SOURCE.tokens, TARGET.domain))["states"])
    first, second = (network.start(memory, domain).step(None).log_probs for domain in (SOURCE.domain, TARGET.domain))
    assert not torch.allclose(first, second)


@torch.no_grad()
def test_a_domain_s_bias_moves_only_its_own_sentences():
    network = build(domain_bias=True).network
    before = network.predict(network.encode(SOURCE), TARGET).log_probs
    network.output_bias[1, 7] += 3
    expected = before.clone()
    expected[TARGET.domain[TARGET.row] == 1, 7] += 3
    torch.testing.assert_close(network.predict(network.encode(SOURCE), TARGET).log_probs, expected.log_softmax(1))


@pytest.mark.parametrize("precision", ["half", "autocast"])
def test_a_relaxed_round_trip_in_half_precision(precision):
    network = build(dropout=0.1, attention_dropout=0.1, output_transform=True).network
    if precision == "half":
        network.half()
    with torch.autocast("cpu", torch.float16, enabled=precision == "autocast"):
        stepper = network.start(network.encode(SOURCE), TARGET.domain)
        latent = draw.rollout(stepper, TARGET.domain, torch.tensor([6, 3, 5]), draw.gumbel(1.0))
        loss = latent.log_q.sum() - network.log_likelihood(network.encode(latent.sentences), SOURCE).sum()
    loss.backward()
    assert loss.dtype == torch.float32
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@torch.no_grad()
def test_max_positions_is_the_longest_sentence():
    model = build(positions=6)
    assert model.max_positions() == build(positions=6, untie_directions=True).max_positions() == 5
    memory = model.network.encode(SOURCE)
    longer = Sentences.of(torch.full((3, 9), 4), TARGET.domain)
    assert stepwise(model.network, memory, longer).isfinite().all()
    with pytest.raises(UserError, match="8 tokens and the model reads 4"):
        model.network.encode(longer)


def test_untied_directions_start_from_a_tied_checkpoint():
    tied, untied = build(), build(untie_directions=True)
    untied.load_state_dict(tied.state_dict())
    first, second = (model.network.predict(model.network.encode(SOURCE), TARGET) for model in (tied, untied))
    torch.testing.assert_close(first, second)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"heads": 3}, "multiple of --heads 3"), ({"layers": 0}, "--layers"), ({"activation_fn": "x"}, "gelu, relu")],
)
def test_impossible_shapes_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        build(**settings)

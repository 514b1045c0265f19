"""Products in int8 against those in fp32."""

import pytest
import torch
from torch import nn

from fairseq_dlsm.backbones import integers
from fairseq_dlsm.backbones.integers import BLOCK, NARROWEST, Int8Linear, use_int8_products

pytestmark = pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs x86")


@pytest.fixture(autouse=True, params=[False, True], ids=["product", "convolution"])
def route(request, monkeypatch):
    monkeypatch.setattr(integers, "has_only_avx2", lambda: request.param)


def activations(rows):
    """One channel has a large mean and one a large spread, as in a transformer."""
    values = torch.randn(rows, NARROWEST)
    values[:, 3] += 200
    values[:, 7] *= 30
    return values


@pytest.mark.parametrize("has_bias", [True, False])
@torch.no_grad()
def test_large_channels_do_not_drown_the_others(has_bias):
    torch.manual_seed(0)
    layer, inputs = nn.Linear(NARROWEST, BLOCK // NARROWEST + 24, has_bias), activations(30).view(5, 6, -1)
    layer.weight[:, 7] /= 30
    expected = layer(inputs)
    error = Int8Linear(layer.weight, layer.bias, activations(60))(inputs) - expected
    assert error.std() < 0.03 * (expected - expected.mean((0, 1))).std()


@pytest.mark.parametrize("rows", [0, 1, 7, 130])
@pytest.mark.parametrize("outputs", [1, 37, 64])
def test_integers_are_multiplied_exactly_in_any_shape(rows, outputs):
    torch.manual_seed(0)
    levels = torch.randint(-integers.WEIGHT_LEVELS, integers.WEIGHT_LEVELS + 1, (outputs, 259), dtype=torch.int8)
    inputs, scales = torch.randint(256, (rows, 259), dtype=torch.uint8), torch.rand(outputs)
    expected = ((inputs.long() - 128) @ levels.long().T) * scales
    kind = integers._Convolution if integers.has_only_avx2() else integers._Product
    torch.testing.assert_close(kind(levels, scales)(inputs), expected)


@torch.no_grad()
def test_a_row_is_the_same_alone_and_beside_a_far_larger_one():
    torch.manual_seed(0)
    layer, inputs = Int8Linear(torch.randn(24, NARROWEST), None, activations(60)), activations(2)
    inputs[1] *= 1000
    torch.testing.assert_close(layer(inputs)[:1], layer(inputs[:1]))


@torch.no_grad()
def test_the_largest_products_do_not_overflow():
    sample = torch.tensor([[-1.0], [0.0], [1.0]]).expand(-1, NARROWEST)
    found = Int8Linear(torch.ones(16, NARROWEST), None, sample)(sample)
    torch.testing.assert_close(found, NARROWEST * sample[:, :16])


@torch.no_grad()
def test_under_autocast_the_result_has_the_type_that_a_plain_layer_gives():
    plain, inputs = nn.Linear(NARROWEST, 4), activations(9)
    with torch.autocast("cpu", torch.bfloat16):
        assert Int8Linear(plain.weight, plain.bias, inputs)(inputs).dtype == plain(inputs).dtype


def test_narrow_and_unused_layers_stay_and_so_do_those_with_a_massive_input():
    torch.manual_seed(0)
    sizes = {"plain": NARROWEST, "narrow": 8, "unused": NARROWEST, "massive": NARROWEST}
    layers, inputs = nn.ModuleDict({name: nn.Linear(size, 4) for name, size in sizes.items()}), activations(9)
    spike = torch.ones(9, 1).index_fill(0, torch.tensor(0), 100)
    use_int8_products(
        layers, lambda: (layers["plain"](inputs), layers["narrow"](inputs[:, :8]), layers["massive"](inputs * spike))
    )
    assert [name for name, layer in layers.items() if isinstance(layer, Int8Linear)] == ["plain"]

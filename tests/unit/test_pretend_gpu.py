"""The pretend GPU refuses what CUDA refuses. With a real GPU the same tests run on that, which keeps it honest."""

import copy

import pytest
import torch

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("cuda")]
FAULTS = {
    "a forgotten device=": lambda gpu: gpu + torch.arange(3),
    "a mask from the CPU": lambda gpu: gpu.masked_fill(torch.ones(3, dtype=torch.bool), 0),
    "a view of a CPU tensor": lambda gpu: torch.cat([gpu, torch.ones(2, 3)[0]]),
    "a CPU table indexed from the GPU": lambda gpu: torch.ones(3)[gpu.long()],
    "a module that was not moved": lambda gpu: torch.nn.Embedding(3, 2)(gpu.long()),
    "a CPU total": lambda gpu: torch.tensor(0.0).add_(gpu.sum()),
    "numpy": lambda gpu: gpu.numpy(),
    "a result that came back": lambda gpu: gpu * gpu.cpu(),
}
ON_THE_GPU = {
    "a number from the CPU": lambda gpu: torch.tensor(2.0) * gpu,
    "an index from the CPU": lambda gpu: gpu[torch.tensor([0, 1])],
    "new tensors": lambda gpu: gpu.new_tensor([1, 2, 3]) + torch.ones_like(gpu) + torch.ones(3, device=gpu.device),
    "a copy": lambda gpu: copy.deepcopy(gpu).copy_(torch.ones(3)),
    "a module that follows a tensor": lambda gpu: torch.nn.Linear(3, 2).to(gpu)(gpu),
    "a change of precision": lambda gpu: gpu.half().to(torch.float32),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_mix_of_devices_fails(name):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        FAULTS[name](torch.ones(3).cuda())


@pytest.mark.parametrize("name", ON_THE_GPU)
def test_results_stay_on_the_gpu(name):
    result = ON_THE_GPU[name](torch.ones(3).to("cuda"))
    assert result.is_cuda and result.device == torch.device("cuda", 0) and not result.cpu().is_cuda


def test_a_slice_of_a_cpu_tensor_takes_values_from_the_gpu():
    table = torch.zeros(2, 3)
    table[0, :2] = torch.ones(2).cuda()
    assert not table.is_cuda and table.sum() == 2


def test_gradients_lie_with_their_weights():
    on_cpu = torch.ones(3, requires_grad=True)
    layer = torch.nn.Linear(3, 1).cuda()
    layer(on_cpu.cuda()).backward()
    assert layer.weight.grad.is_cuda and not on_cpu.grad.is_cuda

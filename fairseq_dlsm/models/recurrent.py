"""Parts of the recurrent networks."""

from typing import Any

import torch
from torch import Tensor, nn

from fairseq_dlsm.models.wide import wide_product


class BidirectionalLSTM(nn.Module):
    """Reads right-padded sentences in both directions. Packing them instead would miss the CPU's fused kernel."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(inputs, hidden, batch_first=True)
        self.leftward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, embedded: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The states (B, S, 2H), undefined at padding, and the last state of each direction (B, 2H)."""
        rows = torch.arange(len(lengths), device=lengths.device)
        mirrored = (lengths[:, None] - 1 - torch.arange(embedded.size(1), device=rows.device)) % embedded.size(1)
        order = (mirrored + rows[:, None] * embedded.size(1)).flatten()

        def mirror(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, order).view(*mirrored.shape, -1)

        rightward = self.rightward(embedded)[0]
        leftward = mirror(self.leftward(mirror(embedded))[0])
        return torch.cat([rightward, leftward], 2), torch.cat([rightward[rows, lengths - 1], leftward[:, 0]], 1)


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The next hidden state and cell (B, H) from the gates (B, 4H) before their non-linearities."""
    enter, forget, content, leave = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * content.tanh()
    return leave.sigmoid() * cell.tanh(), cell


class SharedWeight:
    """A weight matrix that every step of a recurrence uses.

    Autograd would compute and add up a whole gradient of it at each step. Here the steps only note their inputs and
    gradients, and one product at the end of the backward pass gives the sum.
    """

    def __init__(self, weight: Tensor) -> None:
        if torch.is_autocast_enabled(weight.device.type):
            weight = weight.to(torch.get_autocast_dtype(weight.device.type))
        self.notes: list[tuple[Tensor, Tensor]] = []
        self.weight = _Collect.apply(weight, self.notes) if torch.is_grad_enabled() else weight

    def linear(self, inputs: Tensor) -> Tensor:
        """`inputs` (B, I) times the transposed weight (O, I)."""
        if not torch.is_grad_enabled():
            return wide_product(inputs.to(self.weight.dtype), self.weight)
        return _Linear.apply(inputs.to(self.weight.dtype), self.weight, self.notes)


class _Collect(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, notes: list[tuple[Tensor, Tensor]]) -> Tensor:
        ctx.notes = notes
        ctx.set_materialize_grads(False)
        return weight.view_as(weight)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor, None]:
        inputs, grads = (torch.cat(column) for column in zip(*ctx.notes, strict=True))
        ctx.notes.clear()
        return grads.t() @ inputs, None


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, notes: list[tuple[Tensor, Tensor]]) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.notes = notes
        return wide_product(inputs, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        inputs, weight = ctx.saved_tensors
        ctx.notes.append((inputs, grad))
        return grad @ weight, None, None

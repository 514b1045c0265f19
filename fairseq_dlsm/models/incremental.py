"""Run fairseq's Transformer decoder layers one position at a time, with gradient if that is enabled.

fairseq's own incremental state would not do: it leaves the source's keys in their old order when a selection keeps
the number of rows, and autograd would compute a whole gradient of every weight at every step.
"""

from typing import Any

import torch
from torch import Tensor, nn

from fairseq_dlsm.models.recurrent import SharedWeight


class SharedLinear:
    """Linear layers that every step uses, side by side as one."""

    def __init__(self, *layers: nn.Linear) -> None:
        self.weight = SharedWeight(torch.cat([layer.weight for layer in layers]) if layers[1:] else layers[0].weight)
        self.bias = torch.cat([layer.bias for layer in layers])

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.weight.linear(inputs) + self.bias


class SharedTable:
    """An embedding table that every step reads. Like a `SharedWeight`, it gets one gradient, after the last step."""

    def __init__(self, table: Tensor) -> None:
        self.notes: list[tuple[Tensor, Tensor]] = []
        self.table = _Scatter.apply(table, self.notes) if torch.is_grad_enabled() else table

    def __call__(self, rows: Tensor) -> Tensor:
        return _Lookup.apply(self.table, rows, self.notes) if torch.is_grad_enabled() else self.table[rows]


class _Scatter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, notes: list[tuple[Tensor, Tensor]]) -> Tensor:
        ctx.notes, ctx.shape = notes, table.shape
        ctx.set_materialize_grads(False)
        return table.view_as(table)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor, None]:
        rows, grads = (torch.cat(column) for column in zip(*ctx.notes, strict=True))
        ctx.notes.clear()
        return grads.new_zeros(ctx.shape).index_add_(0, rows, grads), None


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor, notes: list[tuple[Tensor, Tensor]]) -> Tensor:
        ctx.rows, ctx.notes = rows, notes
        return table[rows]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, None]:
        ctx.notes.append((ctx.rows, grad))
        return None, None, None


class IncrementalLayer:
    """A post-norm `TransformerDecoderLayerBase` with the keys and values (B, heads, S or T, E / heads) so far."""

    def __init__(self, layer: Any, states: Tensor) -> None:
        """`states` (B, S, E) is the encoded source."""
        own, cross = layer.self_attn, layer.encoder_attn
        self.layer = layer
        self.own_in, self.own_out = SharedLinear(own.q_proj, own.k_proj, own.v_proj), SharedLinear(own.out_proj)
        self.cross_in, self.cross_out = SharedLinear(cross.q_proj), SharedLinear(cross.out_proj)
        self.widen, self.narrow = SharedLinear(layer.fc1), SharedLinear(layer.fc2)
        self.source = [self._heads(project(states)).contiguous() for project in (cross.k_proj, cross.v_proj)]
        self.past = [tensor[:, :, :0].detach() for tensor in self.source]

    def _heads(self, states: Tensor) -> Tensor:
        return states.unflatten(2, (self.layer.self_attn.num_heads, -1)).transpose(1, 2)

    def _attend(self, query: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None = None) -> Tensor:
        dropout = self.layer.self_attn.dropout_module.p * self.layer.training
        query = self._heads(query[:, None])
        return nn.functional.scaled_dot_product_attention(query, keys, values, visible, dropout).flatten(1)

    def advance(self, x: Tensor, visible: Tensor) -> Tensor:
        """The output (B, E) for the next position's input. `visible` (B, 1, 1, S) marks the source's words."""
        layer, dropout = self.layer, self.layer.dropout_module
        query, *latest = self.own_in(x).chunk(3, 1)
        self.past = [torch.cat([old, self._heads(new[:, None])], 2) for old, new in zip(self.past, latest, strict=True)]
        x = layer.self_attn_layer_norm(x + dropout(self.own_out(self._attend(query, *self.past))))
        keys, values = self.source
        context = self._attend(self.cross_in(x), keys, values, visible)
        x = layer.encoder_attn_layer_norm(x + dropout(self.cross_out(context)))
        return layer.final_layer_norm(x + dropout(self.narrow(layer.activation_fn(self.widen(x)))))

    def select(self, rows: Tensor) -> None:
        """Go on with only these rows; they may repeat."""
        self.source = [tensor.index_select(0, rows) for tensor in self.source]
        self.past = [tensor.index_select(0, rows) for tensor in self.past]

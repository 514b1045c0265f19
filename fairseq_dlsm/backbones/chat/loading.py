"""Open a chat model in the fastest arithmetic that the device has, never holding it whole in 16 bits on a CPU."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.allocator import keep_memory
from fairseq_dlsm.backbones.chat.local import LocalChat
from fairseq_dlsm.backbones.chat.streams import ATTENTION, Stream, advance, attend
from fairseq_dlsm.backbones.integers import MASSIVE, NARROWEST, SAMPLE, Int8Linear, Int8Weights, has_int8
from fairseq_dlsm.backbones.precision import has_bfloat16
from fairseq_dlsm.errors import UserError

_ATTENDING = {"full_attention", "sliding_attention", "attention"}


def open_chat(folder: Path, device: str) -> LocalChat:
    """The model whose files are in `folder`."""
    import transformers

    transformers.AttentionInterface.register(ATTENTION, attend)
    tokenizer = sources.load_tokenizer(str(folder), sources.CHAT)
    if not tokenizer.chat_template:
        raise UserError(f"{folder} has no chat template; give --base an instruction-tuned model")
    on_cpu = torch.device(device).type == "cpu"
    dtype = "auto" if on_cpu else "bfloat16" if has_bfloat16(device) else "float16"
    network = sources.load_model(str(folder), sources.CHAT, dtype, attn_implementation=ATTENTION).requires_grad_(False)
    if not set(getattr(network.config, "layer_types", None) or ()) <= _ATTENDING:
        raise UserError(f"{folder} has layers other than attention; serve it yourself, and give --endpoint")
    if on_cpu:
        _round(network, folder, tokenizer.encode(SAMPLE))
        keep_memory(largest=False)
    return LocalChat(network.to(device), tokenizer)


class _Unread(nn.Module):
    """A linear layer that reads its weights when it is first called, and rounds them to suit those inputs."""

    def __init__(self, read: Callable[[], Tensor], bias: Tensor | None) -> None:
        super().__init__()
        self.layer: nn.Module
        self.read, self.offset = read, None if bias is None else bias.float()

    def forward(self, inputs: Tensor) -> Tensor:
        weight, sizes = self.read(), inputs.norm(dim=-1)
        if weight.size(1) < NARROWEST:
            self.layer = nn.Linear(weight.size(1), weight.size(0), bias=False, device="meta")
            self.layer.weight = nn.Parameter(weight.float().clone(), requires_grad=False)
            if self.offset is not None:
                self.layer.bias = nn.Parameter(self.offset, requires_grad=False)
        elif not has_int8():
            self.layer = Int8Weights(weight, self.offset)
        else:
            limit = MASSIVE * float(sizes.median())
            self.layer = Int8Linear(weight, self.offset, inputs[sizes <= limit])
            if sizes.max() > limit:
                self.layer = _Guarded(self.layer, Int8Weights(weight, self.offset), limit)
        return self.layer(inputs)


class _Guarded(nn.Module):
    """A layer that some position feeds massive inputs. All later attention leans on that one, so it is not rounded."""

    def __init__(self, fast: nn.Module, exact: nn.Module, limit: float) -> None:
        super().__init__()
        self.fast, self.exact, self.limit = fast, exact, limit

    def forward(self, inputs: Tensor) -> Tensor:
        outputs, massive = self.fast(inputs), inputs.norm(dim=-1) > self.limit
        if massive.any():
            outputs[massive] = self.exact(inputs[massive])
        return outputs


def _round(network: Any, folder: Path, sample: list[int]) -> None:
    """Make the linear layers int8 and all else fp32. The table of embeddings stays in its file, as it is."""
    files = _files(folder)
    names = {id(weight): name for name, weight in network.named_parameters()}
    unread = []
    for parent in list(network.modules()):
        for key, layer in list(parent.named_children()):
            if isinstance(layer, nn.Linear):
                read = functools.partial(_read, files, names[id(layer.weight)], layer.weight)
                setattr(parent, key, _Unread(read, layer.bias))
                unread.append((parent, key))
    table = network.get_input_embeddings()
    table.register_forward_hook(lambda _table, _inputs, rows: rows.float())
    for weight in network.parameters():
        weight.data = weight.data if weight is table.weight else weight.data.float()
    advance(network, Stream(0), [(Stream(len(sample)), sample, len(sample))])
    for parent, key in unread:
        setattr(parent, key, getattr(parent, key).layer)


def _files(folder: Path) -> dict[str, Path]:
    """The file of each weight."""
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("model*.safetensors")):
        with safe_open(path, "pt") as stored:
            files |= dict.fromkeys(stored.keys(), path)
    return files


def _read(files: dict[str, Path], name: str, mapped: Tensor) -> Tensor:
    """A mapping of its own, since the pages that are read stay in memory for as long as any part of a mapping lives."""
    if name not in files:
        return mapped
    with safe_open(files[name], "pt") as stored:
        return stored.get_tensor(name)

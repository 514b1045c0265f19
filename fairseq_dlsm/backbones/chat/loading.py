"""Open a chat model in the fastest arithmetic that the device has, never holding it whole in 16 bits on a CPU."""

from pathlib import Path
from typing import Any

import torch

from fairseq_dlsm.backbones import sources
from fairseq_dlsm.backbones.allocator import keep_memory
from fairseq_dlsm.backbones.chat.local import LocalChat
from fairseq_dlsm.backbones.chat.streams import ATTENTION, Stream, advance, attend
from fairseq_dlsm.backbones.integers import SAMPLE
from fairseq_dlsm.backbones.precision import has_bfloat16
from fairseq_dlsm.backbones.rounding import round_layers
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


def _round(network: Any, folder: Path, sample: list[int]) -> None:
    """Make the linear layers int8 and all else fp32. The table of embeddings stays in its file, as it is."""

    def run() -> None:
        table = network.get_input_embeddings()
        table.register_forward_hook(lambda _table, _inputs, rows: rows.float())
        for weight in network.parameters():
            weight.data = weight.data if weight is table.weight else weight.data.float()
        advance(network, Stream(0), [(Stream(len(sample)), sample, len(sample))])

    round_layers(network, [network], folder, run)

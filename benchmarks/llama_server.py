"""Store SmolLM2 or SmolLM3 in llama.cpp's 8-bit format, and serve it on loopback, for llm_speed.py and the tests."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import urllib3
from transformers import AutoModelForCausalLM, AutoTokenizer

from fairseq_dlsm.backbones.chat.endpoint import CONCURRENT

FAMILIES = {"llama": (gguf.MODEL_ARCH.LLAMA, "smollm"), "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe")}
"""For the `model_type` of each, llama.cpp's names for its network and for the way that it splits words."""


def convert(base: Path, out: Path) -> None:
    """Write the weights as Q8_0, with the tokeniser and the chat template."""
    model, tokenizer = AutoModelForCausalLM.from_pretrained(base, dtype="auto"), AutoTokenizer.from_pretrained(base)
    config = model.config
    family, splitting = FAMILIES[config.model_type]
    writer = gguf.GGUFWriter(out, gguf.MODEL_ARCH_NAMES[family])
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    added = {index: gguf.TokenType.CONTROL for index, token in tokenizer.added_tokens_decoder.items() if token.special}
    added = dict.fromkeys(tokenizer.added_tokens_decoder, gguf.TokenType.USER_DEFINED) | added
    writer.add_token_types([added.get(index, gguf.TokenType.NORMAL) for index in range(config.vocab_size)])
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    names, kind = gguf.get_tensor_name_map(family, config.num_hidden_layers), gguf.GGMLQuantizationType
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, and not halves.
            half = config.hidden_size // config.num_attention_heads // 2
            weight = weight.unflatten(0, (-1, 2, half)).transpose(1, 2).flatten(0, 2)
        stored = kind.Q8_0 if weight.dim() == 2 else kind.F32
        values = gguf.quants.quantize(weight.detach().float().numpy(), stored)
        writer.add_tensor(names.get_name(name, (".weight",)), values, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Server(NamedTuple):
    process: subprocess.Popen[bytes]
    root: str

    @property
    def url(self) -> str:
        return f"{self.root}/v1"

    def post(self, path: str, body: dict[str, Any]) -> Any:
        response = urllib3.request("POST", self.root + path, json=body, timeout=None)
        if response.status != 200:
            raise RuntimeError(f"llama-server refuses {path}: {response.data.decode()}")
        return response.json()

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def tokens(self) -> tuple[int, int]:
        """How many tokens it has read, leaving out those that it had cached, and how many it has written."""
        lines = urllib3.request("GET", f"{self.root}/metrics").data.decode().splitlines()
        counts = dict(line.removeprefix("llamacpp:").split() for line in lines if not line.startswith("#"))
        return int(counts["prompt_tokens_total"]), int(counts["tokens_predicted_total"])

    def wait(self, status: int = 200) -> None:
        """Until it has the `status`, which is 503 while it loads, or is ready."""
        while self.process.poll() is None:
            with suppress(urllib3.exceptions.HTTPError):
                if urllib3.request("GET", f"{self.root}/health", retries=False).status in (status, 200):
                    return
            time.sleep(0.02)
        raise RuntimeError(f"{' '.join(self.process.args)} has ended")


@contextmanager
def starting(weights: Path, *flags: str) -> Iterator[Server]:
    """`llama-server` on one thread, with a slot for each request that the endpoint's client makes at a time."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["llama-server", "--model", str(weights), "--host", "127.0.0.1", "--port", str(port), "--threads", "1"]
    command += ["--parallel", str(CONCURRENT), "--ctx-size", str(1536 * CONCURRENT), "--metrics", "--log-disable"]
    with subprocess.Popen([*command, *flags]) as process:
        try:
            yield Server(process, f"http://127.0.0.1:{port}")
        finally:
            process.kill()


@contextmanager
def serving(weights: Path, *flags: str) -> Iterator[Server]:
    with starting(weights, *flags) as server:
        server.wait()
        yield server

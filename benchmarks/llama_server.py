"""Store SmolLM2 in llama.cpp's 8-bit format, and run it on one thread. Used by prompted.py."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx
from transformers import AutoModelForCausalLM, AutoTokenizer

WEIGHTS = "model.gguf"
SLOTS = 8
"""The lines that the server works on at a time."""


def convert(base: str, folder: Path) -> None:
    """Write the weights as Q8_0 into `folder`, with the tokeniser."""
    model, tokenizer = AutoModelForCausalLM.from_pretrained(base), AutoTokenizer.from_pretrained(base)
    tokenizer.save_pretrained(folder)
    config, writer = model.config, gguf.GGUFWriter(folder / WEIGHTS, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    names, kind = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers), gguf.GGMLQuantizationType
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, and not halves.
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        stored = kind.Q8_0 if weight.dim() == 2 else kind.F32
        values = gguf.quants.quantize(weight.detach().float().numpy(), stored)
        writer.add_tensor(names.get_name(name, (".weight",)), values, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Server:
    """A running `llama-server`."""

    def __init__(self, client: httpx.Client, pid: int) -> None:
        self.client, self.pid = client, pid

    def complete(self, prompt: list[int], most: int) -> list[int]:
        """Up to `most` tokens, chosen greedily. What the prompt shares with its slot's last is not computed again."""
        request = {"prompt": prompt, "n_predict": most, "samplers": ["top_k"], "top_k": 1, "return_tokens": True}
        return self.client.post("/completion", json=request).raise_for_status().json()["tokens"]

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def serving(folder: Path) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as scratch:
        address = f"{scratch}/llama.sock"
        command = ["llama-server", "--model", str(folder / WEIGHTS), "--host", address, "--threads", "1"]
        command += ["--parallel", str(SLOTS), "--ctx-size", str(512 * SLOTS), "--cache-ram", "0", "--log-disable"]
        client = httpx.Client(transport=httpx.HTTPTransport(uds=address), base_url="http://localhost", timeout=None)
        with subprocess.Popen(command) as process:
            try:
                while process.poll() is None:
                    with suppress(httpx.ConnectError):
                        if client.get("/health").is_success:
                            break
                    time.sleep(0.2)
                yield Server(client, process.pid)
            finally:
                process.terminate()

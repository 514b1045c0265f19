"""Store SmolLM3 in llama.cpp's 8-bit format, and serve it on loopback. Used by llm_speed.py."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import gguf
import urllib3
from transformers import AutoModelForCausalLM, AutoTokenizer

from fairseq_dlsm.backbones.chat.endpoint import CONCURRENT


def convert(base: Path, out: Path) -> None:
    """Write the weights as Q8_0, with the tokeniser and the chat template."""
    model, tokenizer = AutoModelForCausalLM.from_pretrained(base, dtype="auto"), AutoTokenizer.from_pretrained(base)
    config, writer = model.config, gguf.GGUFWriter(out, "smollm3")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    added = {index: gguf.TokenType.CONTROL for index, token in tokenizer.added_tokens_decoder.items() if token.special}
    added = dict.fromkeys(tokenizer.added_tokens_decoder, gguf.TokenType.USER_DEFINED) | added
    writer.add_token_types([added.get(index, gguf.TokenType.NORMAL) for index in range(config.vocab_size)])
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    names, kind = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config.num_hidden_layers), gguf.GGMLQuantizationType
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
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def serving(weights: Path) -> Iterator[Server]:
    """`llama-server` on one thread, with a slot for each request that the endpoint's client makes at a time."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["llama-server", "--model", str(weights), "--host", "127.0.0.1", "--port", str(port), "--threads", "1"]
    command += ["--parallel", str(CONCURRENT), "--ctx-size", str(1536 * CONCURRENT), "--jinja", "--log-disable"]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with suppress(urllib3.exceptions.HTTPError):
                    if urllib3.request("GET", f"http://127.0.0.1:{port}/health", retries=False).status == 200:
                        break
                time.sleep(0.2)
            yield Server(f"http://127.0.0.1:{port}/v1", process.pid)
        finally:
            process.terminate()

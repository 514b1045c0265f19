"""Hugging Face models, by name or folder: what is known of one, and opening it without running any of its code."""

import inspect
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_dlsm.backbones.devices import device_fault
from fairseq_dlsm.errors import UserError

ROLES = BASE, EMBEDDER, LANGUAGE_MODEL = "base", "embedder", "language_model"
"""The roles of pretrained models. Each is also the name of a subfolder in a model folder."""
ENCODER = "encoder"
"""The aligner's."""
CHAT = "chat"
"""The base of the llm preset."""
JUDGE = "judge"
"""One of the networks that `dlsm evaluate` asks."""
WEIGHTS = "model.safetensors"
NO_CODE = {"use_kernels": False}
"""On a GPU, transformers would otherwise fetch compiled kernels from the hub and run them."""
FEWEST_PIECES = 5


class _Role(NamedTuple):
    loader: str
    kind: str
    flag: str


_ROLES = {
    BASE: _Role("AutoModelForSeq2SeqLM", "an encoder-decoder", "--base"),
    EMBEDDER: _Role("AutoModel", "a sentence encoder", "--embedder"),
    LANGUAGE_MODEL: _Role("AutoModelForCausalLM", "a language model", "--sentence-prior"),
    ENCODER: _Role("AutoModel", "an encoder", "--encoder"),
    CHAT: _Role("AutoModelForCausalLM", "a language model that follows instructions", "--base"),
    JUDGE: _Role("AutoModel", "a judge", "--judges"),
}


class Facts(NamedTuple):
    megabytes: int
    licence: str


KNOWN = {
    "HuggingFaceTB/SmolLM3-3B": Facts(6170, "Apache-2.0"),
    "ibm-granite/granite-3.3-2b-instruct": Facts(5070, "Apache-2.0"),
    "sentence-transformers/LaBSE": Facts(1890, "Apache-2.0"),
    "facebook/bart-base": Facts(560, "Apache-2.0"),
    "google/flan-t5-base": Facts(990, "Apache-2.0"),
    "sentence-transformers/all-MiniLM-L6-v2": Facts(90, "Apache-2.0"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": Facts(480, "Apache-2.0"),
    "HuggingFaceTB/SmolLM2-135M": Facts(270, "Apache-2.0"),
    "FacebookAI/xlm-roberta-base": Facts(1120, "MIT"),
}
"""The defaults, so that a fit can say what it will download before it touches the network."""


class Unavailable(UserError):
    """A model cannot be had: there is no network or no such name, or it is of another kind."""


def announce(name: str) -> str:
    """The name, with its size and licence as far as they are known."""
    if name in KNOWN:
        return f"{name} ({KNOWN[name].megabytes} MB, {KNOWN[name].licence})"
    return name if os.path.isdir(name) else f"{name} (see its model card for the size and licence)"


def flag_of(role: str) -> str:
    """The flag that names the model of a role."""
    return _ROLES[role].flag


def locate(name: str) -> str:
    """The name as it reads from any folder."""
    return os.path.abspath(name) if os.path.isdir(name) else name


@contextmanager
def _opening(name: str, role: str) -> Iterator[Any]:
    import transformers  # It takes seconds, and light models do without.

    # For a model that has only pytorch_model.bin, each load would otherwise ask the hub to convert it.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for noisy in ("httpx", "huggingface_hub"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    try:
        yield transformers
    except Exception as error:  # The hub, the tokenisers and safetensors each have types of their own.
        raise device_fault(error) or _unavailable(name, role, error) from error


def _unavailable(name: str, role: str, error: Exception) -> Unavailable:
    cause, (_, kind, flag) = (str(error).strip().splitlines() or [type(error).__name__])[0], _ROLES[role]
    if (path := Path(name)).name == role and (path.parent / "model.pt").exists():
        return Unavailable(
            f"the model in {path.parent} is damaged: {role}/ does not open ({cause:.160}); copy it again"
        )
    if os.path.isdir(name):
        remedy = f"if the folder is damaged, get it again, or else give {flag} another"
    else:
        remedy = f"check the name and the network, or give {flag} a folder"
    return Unavailable(f"cannot open {name} as {kind} ({cause:.160}); {remedy}")


def _from_cache_first(kind: Any, name: str, **options: Any) -> Any:
    """What is already here is used as it is, so that a run never meets a new revision halfway."""
    try:
        return kind.from_pretrained(name, trust_remote_code=False, local_files_only=True, **options)
    except (OSError, ValueError):
        return kind.from_pretrained(name, trust_remote_code=False, **options)


def cached(name: str) -> Path | None:
    """The folder of a model in the hub's cache, if its weights are there. It does not import transformers."""
    from huggingface_hub import try_to_load_from_cache

    return Path(found).parent if isinstance(found := try_to_load_from_cache(name, WEIGHTS), str) else None


def download(name: str, role: str) -> Path:
    """Fetch a model without opening it. The weights come last, so that finding them means that the rest is there."""
    load_tokenizer(name, role)
    with _opening(name, role) as transformers:
        return Path(transformers.utils.cached_file(name, WEIGHTS)).parent


def load_tokenizer(name: str, role: str = BASE, **options: Any) -> Any:
    """What an interrupted download has left out is fetched, if the tokeniser is of no use without it.

    Where it finds a model's configuration and no tokeniser, transformers makes an empty one without complaint.
    """
    with _opening(name, role) as transformers:
        _from_cache_first(transformers.AutoConfig, name)
        tokenizer = _from_cache_first(transformers.AutoTokenizer, name, **options)
        if _is_empty(tokenizer):
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
        if _is_empty(tokenizer):
            raise ValueError("it has no tokeniser's files")
        return tokenizer


def _is_empty(tokenizer: Any) -> bool:
    return len(tokenizer) < len({*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}) + FEWEST_PIECES


def is_masked(config: Any) -> bool:
    """Whether a language model fills gaps, as BERT does, and does not write from left to right."""
    return any(name.endswith("ForMaskedLM") for name in config.architectures or ())


def _loader(transformers: Any, name: str, role: str) -> Any:
    masked = role == LANGUAGE_MODEL and is_masked(_from_cache_first(transformers.AutoConfig, name))
    return getattr(transformers, "AutoModelForMaskedLM" if masked else _ROLES[role].loader)


def load_model(name: str, role: str, dtype: str = "float32", loader: str = "", **options: Any) -> Any:
    """In `dtype`, whatever it was stored in. On sentences, plain attention trains faster than the fused kind.

    `loader` names a class of transformers in place of the role's own.
    """
    options |= {"dtype": dtype, **NO_CODE, **({"attn_implementation": "eager"} if role == BASE else {})}
    with _opening(name, role) as transformers:
        kind = getattr(transformers, loader) if loader else _loader(transformers, name, role)
        model, report = _from_cache_first(kind, name, output_loading_info=True, **options)
        # transformers makes up random weights for those that the files lack. Only a pooler's are never used here.
        weights = {key for key, _ in model.named_parameters() if "pooler." not in key}
        if missing := weights.intersection(report["missing_keys"]):
            raise ValueError(f"it has no weights for {min(missing)}")
        return model.eval()


def cache_keyword(decoder: Any) -> str:
    """The name under which a decoder takes its keys and values, which transformers changed within version 5."""
    return "cache" if "cache" in inspect.signature(decoder.forward).parameters else "past_key_values"


def store(name: str, role: str, folder: Path) -> dict[str, Any]:
    """Copy a model into its subfolder of `folder` as safetensors, and say where it came from."""
    with _opening(name, role) as transformers:
        model = _from_cache_first(_loader(transformers, name, role), name, dtype="auto", **NO_CODE)
        snapshot = Path(transformers.utils.cached_file(name, "config.json", local_files_only=True)).parent
    model.save_pretrained(folder / role)
    for weights in (folder / role).glob("*.safetensors"):  # safetensors lets only the owner read what it writes.
        shutil.copymode(folder / role / "config.json", weights)
    load_tokenizer(name, role).save_pretrained(folder / role)
    revision = None if Path(name).is_dir() else snapshot.name  # The hub's cache names a snapshot by its commit.
    licence = KNOWN[name].licence if name in KNOWN else None
    return {"role": role, "name": name, "revision": revision, "licence": licence}

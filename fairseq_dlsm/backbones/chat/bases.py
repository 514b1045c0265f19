"""The chat model that a folder refers to: getting it, finding it again, and opening it when it is first asked."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fairseq_dlsm.backbones.chat import Answer, Chat, Preamble, Question
from fairseq_dlsm.backbones.devices import device_for_chat
from fairseq_dlsm.backbones.sources import Unavailable

DEFAULT = "HuggingFaceTB/SmolLM3-3B"
DEFAULT_LANGUAGES = frozenset({"en", "fr", "es", "de", "it", "pt"})
"""Those that its model card calls native. In Russian, which it saw less of, it spoils more lines than it mends."""
HUB, FOLDER, SERVER = "hub", "folder", "server"
_FILES = ("*config.json", "*token*.json", "vocab.json", "merges.txt", "*.jinja", "*.model", "model*.safetensors*")


class Base(NamedTuple):
    """It names no path and no address."""

    name: str
    place: str = HUB
    revision: str | None = None
    """The hub's commit, or a hash of a folder's settings and sizes."""


class Serving(NamedTuple):
    """The flags `--endpoint` and `--base` of a command that opens a model."""

    endpoint: str | None = None
    base: str | None = None


def fetch(name: str) -> Base:
    """Download a model, unless it is here. A folder is noted in the user's cache, where `locate` finds it."""
    if not os.path.isdir(name):
        return Base(name, HUB, locate(Base(name)).name)
    folder = Path(name).resolve()
    if not _is_whole(folder):
        raise Unavailable(f"{name} lacks a model's config.json, tokeniser or safetensors; give --base another folder")
    sizes = [path.stat().st_size for path in sorted(folder.glob("model*.safetensors"))]
    digest = hashlib.sha256((folder / "config.json").read_bytes() + repr((sizes, str(folder))).encode())
    base = Base(folder.name, FOLDER, digest.hexdigest()[:16])
    if not _link(base).is_symlink():
        _link(base).symlink_to(folder)
    return base


def locate(base: Base) -> Path:
    """The folder of a model's files, which are downloaded if need be."""
    if base.place == SERVER:
        raise Unavailable(f"the model was fitted through a server of {base.name}; give --endpoint URL, or --base NAME")
    if base.place == FOLDER:
        if not _is_whole(_link(base)):
            raise Unavailable(f"the model was fitted on a folder called {base.name}; say where that is with --base")
        return _link(base).resolve()
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        found = try_to_load_from_cache(base.name, "config.json", revision=base.revision)
        if isinstance(found, str) and _is_whole(Path(found).parent):
            return Path(found).parent
        folder = Path(snapshot_download(base.name, revision=base.revision, allow_patterns=list(_FILES)))
        if not _is_whole(folder):
            raise ValueError("it has no tokeniser or no safetensors")
    except Exception as error:  # The hub and its HTTP client each have types of their own.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        remedy = "check the name and the network, or give --base a folder"
        raise Unavailable(f"cannot download {base.name} ({cause:.160}); {remedy}") from error
    return folder


def chat_of(base: Base, serving: Serving, device: str | None) -> Chat:
    """The base, or what the flags put in its place. A local one is loaded by the first question."""
    if serving.endpoint:
        from fairseq_dlsm.backbones.chat.endpoint import EndpointChat

        return EndpointChat(serving.endpoint, serving.base or base.name)
    folder = locate(fetch(serving.base) if serving.base else base)
    chosen = device_for_chat(device, sum(path.stat().st_size for path in folder.glob("model*.safetensors")))

    def load() -> Chat:
        from fairseq_dlsm.backbones.chat.loading import open_chat

        return open_chat(folder, chosen)

    return _Deferred(load)


class _Deferred:
    def __init__(self, load: Callable[[], Chat]) -> None:
        self.load = load

    @cached_property
    def chat(self) -> Chat:
        return self.load()

    def write(self, preamble: Preamble, questions: Sequence[Question]) -> list[Answer]:
        return self.chat.write(preamble, questions)

    def choose(self, preamble: Preamble, questions: Sequence[str], words: Sequence[str]) -> list[list[float]]:
        return self.chat.choose(preamble, questions, words)

    def score(self, preamble: Preamble, exchanges: Sequence[tuple[str, str]]) -> list[tuple[Answer, Answer]] | None:
        return self.chat.score(preamble, exchanges)

    def read(self, preamble: Preamble, starts: Sequence[str]) -> list[Answer] | None:
        return self.chat.read(preamble, starts)


def _link(base: Base) -> Path:
    from huggingface_hub import cached_assets_path

    return cached_assets_path("fairseq_dlsm", "bases") / Path(base.revision or "none").name


def _is_whole(folder: Path) -> bool:
    """A download that was stopped leaves some of the files."""
    index = folder / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else ["model.safetensors"]
    return all((folder / name).is_file() for name in {"config.json", "tokenizer_config.json", *weights})

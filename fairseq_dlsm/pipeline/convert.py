"""Turn a pretrained model into a folder that `dlsm prepare` and `fairseq-train` go on from.

converted.pt                    the weights, the network's shape, the domains and the dictionary
dict.txt                        the dictionary
codes or sentencepiece.model    the subword model, unless the symbols are whole words
"""

import base64
import dataclasses
import logging
from pathlib import Path
from typing import Any, NamedTuple

from fairseq.data import Dictionary
from torch import Tensor
from torch.nn.functional import pad

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.models.checkpoints import write_checkpoint
from fairseq_dlsm.models.dictionary import OpenDictionary
from fairseq_dlsm.models.latent.sentences import PAD
from fairseq_dlsm.models.transformer import ARCH, TransformerTransducer
from fairseq_dlsm.models.xlm import vocabulary, whole_words
from fairseq_dlsm.models.xlm.copying import start_copying
from fairseq_dlsm.models.xlm.hugging_face import read_hugging_face
from fairseq_dlsm.models.xlm.source import Pretrained, renamed
from fairseq_dlsm.models.xlm.weights import check_fit, first_layers, network_weights, shape_of
from fairseq_dlsm.models.xlm.xlm import read_xlm_checkpoint
from fairseq_dlsm.storage import whole_folder
from fairseq_dlsm.tasks.transfer_state import TransferState
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.subwords import SentencePiece, Subwords

logger = logging.getLogger(__name__)

CHECKPOINT, DICTIONARY = "converted.pt", "dict.txt"
SUBWORD_FILES = {"fastbpe": "codes", "sentencepiece": "sentencepiece.model"}
_OUR_FILES = {CHECKPOINT, DICTIONARY, *SUBWORD_FILES.values()}


class Converted(NamedTuple):
    """The files that were written, and the values of `dlsm prepare`'s flags that go with them."""

    checkpoint: Path
    dictionary: Path
    subword_model: Path | None
    subwords: str
    tokenize: str


def convert(
    source: str,
    out: Path,
    domains: dict[str, str],
    corpus: Corpus | None = None,
    codes: Path | None = None,
    *,
    layers: int | None = None,
    words: int | None = None,
    copy: bool = False,
) -> Converted:
    """Convert an XLM checkpoint, or a Hugging Face folder or name, into the folder `out`.

    `domains` gives the language of each domain. With a `corpus`, only its subwords are kept, or so many of its whole
    `words` take their place. Only the first `layers` are kept. With `copy`, the decoder starts by copying the source.
    """
    _check_replaceable(out)
    if words is not None and (corpus is None or words < 2):
        raise UserError("--words takes at least 2 words from a corpus; write it like --trim CORPUS --words 3000")
    if corpus and (missing := set(domains) - set(corpus.domains)):
        raise UserError(
            f"{corpus.origin} has no domain {min(missing)!r}, only {', '.join(corpus.domains)}; fix --domains"
        )
    try:
        model = _read(source, codes)
        if model.languages and (unknown := set(domains.values()) - set(model.languages)):
            raise UserError(
                f"{source} has no language {min(unknown)!r}, only {', '.join(model.languages)}; "
                "give --domains one of them for each domain, as NAME=LANGUAGE"
            )
        if copy and "0.encoder_attn.q_proj.weight" in model.decoder.layers:
            raise UserError(f"{source} has learned to attend to its source; leave --copy out")
        if layers is not None:
            model = first_layers(model, layers)
        subwords: Subwords | None = model.subwords
        bias: Tensor | None = None
        counts = dict.fromkeys(vocabulary.usable(model.words), 1)
        if corpus and words:
            counts, by_domain = whole_words.count_words(corpus, list(domains), words)
            model, subwords = whole_words.with_whole_words(model, list(counts)), None
            bias = whole_words.domain_bias(by_domain)
        elif corpus:
            counts, subwords = vocabulary.trim(list(counts), model.subwords, corpus)
        dictionary = Dictionary()
        for word, count in counts.items():
            dictionary.add_symbol(word, count)
        dictionary.pad_to_multiple_(8)  # For fp16 on a GPU. The filler words are never written.
        state = _checkpoint(model, dictionary.symbols, domains, source, bias, copy)
    except (KeyError, IndexError) as error:
        raise UserError(f"{source} is incomplete ({error!r}); convert a whole XLM or XLM-R model") from error
    _write(out, state, dictionary, subwords)
    if subwords is None:
        return Converted(out / CHECKPOINT, out / DICTIONARY, None, "none", "auto")
    files = (out / CHECKPOINT, out / DICTIONARY, out / SUBWORD_FILES[subwords.name])
    return Converted(*files, subwords.name, vocabulary.TOKENIZE[subwords.name])


def _read(source: str, codes: Path | None) -> Pretrained:
    path = Path(source)
    if path.is_file():
        return read_xlm_checkpoint(path, codes)
    is_path = source.startswith((".", "/", "~")) or source.count("/") > 1 or path.suffix in (".pth", ".pt", ".bin")
    if is_path and not path.is_dir():
        raise UserError(f"{source} does not exist; name an XLM checkpoint, or a Hugging Face model or its folder")
    return read_hugging_face(source, codes)


def _checkpoint(
    model: Pretrained, symbols: list[str], domains: dict[str, str], origin: str, bias: Tensor | None, copy: bool
) -> dict[str, Any]:
    """A fairseq checkpoint from before the first update. `bias` is the output bias of each domain, if they differ."""
    if copy:  # The head would hide the copied word from the output embeddings.
        model = dataclasses.replace(model, head={})
    cfg, banned = dataclasses.replace(shape_of(model), domain_bias=bias is not None), OpenDictionary(symbols).banned()
    rows = [*model.specials, *(model.words.get(word, model.specials[PAD]) for word in symbols[len(model.specials) :])]
    weights = network_weights(model, cfg, rows, list(domains.values()))
    if bias is not None:
        weights["output_bias"] = pad(bias, (0, len(symbols) - bias.size(1)))
    check_fit(weights, cfg, banned, origin)
    if copy:
        network = TransformerTransducer(cfg, banned, len(domains))
        network.load_state_dict(weights)
        start_copying(network)
        weights = dict(network.state_dict())
    millions = sum(tensor.numel() for tensor in weights.values()) / 1e6
    logger.info("%d layers of width %d, %d symbols, %.1fM weights", cfg.layers, cfg.embed_dim, len(rows), millions)
    return {
        "cfg": {"model": {**dataclasses.asdict(cfg), "_name": ARCH}},
        "model": renamed(weights, {"": "network."}),
        "task_state": TransferState(list(domains), symbols, None).to_checkpoint(),
        "optimizer_history": [{"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
    }


def _check_replaceable(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; choose a new or empty folder for --out")
    names = {path.name for path in out.iterdir()} if out.exists() else set()
    if foreign := names - _OUR_FILES if CHECKPOINT in names else names:
        raise UserError(f"{out} holds {min(foreign)}, which dlsm convert did not write; choose a new or empty folder")


def _write(out: Path, state: dict[str, Any], dictionary: Dictionary, subwords: Subwords | None) -> None:
    """Write the folder whole or not at all, in place of an earlier result."""
    with whole_folder(out, _check_replaceable) as new:
        dictionary.save(str(new / DICTIONARY))
        if subwords is not None:
            model = base64.b64decode(subwords.model) if isinstance(subwords, SentencePiece) else subwords.model.encode()
            (new / SUBWORD_FILES[subwords.name]).write_bytes(model)
        write_checkpoint(state, new / CHECKPOINT)

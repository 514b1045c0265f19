"""Choose the subwords that a converted model keeps."""

import base64
import logging
from collections import Counter
from dataclasses import replace

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.codec import RESERVED
from fairseq_dlsm.text.corpus import Corpus
from fairseq_dlsm.text.learning import learn_codec
from fairseq_dlsm.text.subwords import SentencePiece, Subwords

logger = logging.getLogger(__name__)

TOKENIZE = {"sentencepiece": "none", "fastbpe": "auto"}
"""`dlsm prepare --tokenize` for each kind of model: XLM-R read text as it was, XLM after a tokeniser."""


def usable(words: dict[str, int]) -> list[str]:
    """The words that a fairseq dictionary can hold, in the order of their rows."""
    return [word for word in sorted(words, key=words.__getitem__) if word.split() == [word] and word not in RESERVED]


def trim(words: list[str], subwords: Subwords, corpus: Corpus) -> tuple[dict[str, int], Subwords]:
    """The `words` of the corpus's train and valid text with their counts, commonest first, and a model for them."""
    codec = replace(learn_codec(corpus, tokenize=TOKENIZE[subwords.name]), subwords=subwords)
    verbatim = replace(codec, mode="none") if codec.mode == "tokenized" else codec  # As `dlsm prepare` reads train.
    counts: Counter[str] = Counter()
    for domain in corpus.domains:
        for split, reader in (("train", verbatim), ("valid", codec)):
            if corpus.has(split, domain):
                counts.update(token for line in corpus.lines(split, domain) for token in reader.encode(line))
    kept = {word: counts[word] for word in sorted(words, key=lambda word: -counts[word]) if word in counts}
    if not kept:
        raise UserError(f"the model knows no subword of {corpus.origin}; check --trim and --codes")
    known = 100 * sum(kept.values()) / counts.total()
    logger.info("the corpus uses %d of %d subwords; they cover %.2f%% of its tokens", len(kept), len(words), known)
    if isinstance(subwords, SentencePiece):
        letters = {letter for word in kept for letter in word}
        kept.update({word: 0 for word in words if word in letters and word not in kept})
        subwords = _restrict(subwords, kept)
    return kept, subwords


def _restrict(subwords: SentencePiece, kept: dict[str, int]) -> SentencePiece:
    """A model that spells new words with the `kept` pieces. It splits the corpus as before: its best splits remain."""
    from sentencepiece import sentencepiece_model_pb2

    model = vars(sentencepiece_model_pb2)["ModelProto"].FromString(base64.b64decode(subwords.model))
    if model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:  # BPE needs the pieces that it merges on the way.
        return subwords
    pieces = [piece for piece in model.pieces if piece.piece in kept or piece.type != piece.NORMAL]
    model.ClearField("pieces")
    model.pieces.extend(pieces)
    if hasattr(model, "self_test_data"):  # Samples that the model must split as the whole one did.
        model.ClearField("self_test_data")
    return SentencePiece(base64.b64encode(model.SerializeToString()).decode())

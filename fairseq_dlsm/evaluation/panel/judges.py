"""The pretrained judges. None of them is a model that decoding uses by default."""

from typing import TYPE_CHECKING, Any

from fairseq_dlsm.evaluation.panel.networks import Network, Source
from fairseq_dlsm.evaluation.panel.readings import Text

if TYPE_CHECKING:
    from torch import Tensor


class Similarity(Network):
    """A cross-encoder trained on people's ratings of how alike two English sentences are, from 0 to 1."""

    source = Source("cross-encoder/stsb-roberta-base", 500, "Apache-2.0")
    kind = "AutoModelForSequenceClassification"

    def read(self, batch: Any) -> "Tensor":
        return self.model(**batch).logits.sigmoid()  # type: ignore[no-any-return]


class Embedding(Network):
    """The unit vector of an English sentence."""

    source = Source("sentence-transformers/all-mpnet-base-v2", 440, "Apache-2.0")

    def read(self, batch: Any) -> "Tensor":
        summed = (self.model(**batch).last_hidden_state * batch["attention_mask"][:, :, None]).sum(1)
        return summed / summed.norm(dim=1, keepdim=True)  # type: ignore[no-any-return]


class MultilingualEmbedding(Embedding):
    """Likewise in about a hundred languages."""

    source = Source("sentence-transformers/LaBSE", 1890, "Apache-2.0")


class Acceptability(Network):
    """The log-odds that a sentence is acceptable, in the words of a task that Flan-T5 was tuned on."""

    source = Source("google/flan-t5-large", 3130, "Apache-2.0")
    kind = "AutoModelForSeq2SeqLM"

    def prompt(self, text: Text) -> Text:
        return (
            f'Sentence: "{text}"\nWould a language professor rate this sentence as linguistically acceptable?\n'
            "OPTIONS:\n- unacceptable\n- acceptable"
        )

    def read(self, batch: Any) -> "Tensor":
        yes, no = (self.tokenizer(word)["input_ids"][0] for word in ("acceptable", "unacceptable"))
        start = batch["input_ids"].new_full((len(batch["input_ids"]), 1), self.model.config.decoder_start_token_id)
        logits = self.model(**batch, decoder_input_ids=start, use_cache=False).logits[:, 0]
        return logits[:, yes] - logits[:, no]  # type: ignore[no-any-return]

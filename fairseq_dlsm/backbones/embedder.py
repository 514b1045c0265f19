"""A pretrained sentence encoder: vectors for words, as a corpus uses them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fairseq_dlsm.backbones.batching import by_length

WORDS_READ = 45_000
"""Word vectors come from so many words of text, chosen to show as many different words as they can."""
LONGEST = 256


class Embedder:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer
        # In the RoBERTa family a word's first piece holds the space before it, which split text would lack.
        apart, together = tokenizer(["a", "a"], is_split_into_words=True), tokenizer("a a")
        self._space = "" if apart["input_ids"] == together["input_ids"] else " "

    @torch.no_grad()
    def words(self, words: Sequence[str], sentences: Sequence[Sequence[str]]) -> Tensor:
        """(W, E) each word's mean state in the `sentences`, less that of its sentence, two thirds up the network."""
        index = {word: number for number, word in enumerate(words)}
        numbered = [[index.get(word, index.get(word.lower(), -1)) for word in sentence] for sentence in sentences]
        chosen = _covering(numbered)
        seen = {number for row in chosen for number in numbered[row]}
        alone = [number for number in range(len(words)) if number not in seen]
        texts = [list(sentences[row]) for row in chosen] + [[words[number]] for number in alone]
        numbers = [numbered[row] for row in chosen] + [[number] for number in alone]
        sums = torch.zeros(len(words) + 1, self.model.config.hidden_size)
        for rows, batch in self._batches(texts):
            layers = self.model(**batch, output_hidden_states=True).hidden_states
            states, mask = layers[2 * len(layers) // 3].float().cpu(), batch["attention_mask"][:, :, None].cpu()
            states = states - (states * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
            owners = [
                [-1 if at is None else numbers[row][at] for at in batch.word_ids(n)] for n, row in enumerate(rows)
            ]
            sums.index_add_(0, torch.tensor(owners).flatten() % len(sums), states.flatten(0, 1))
        return normalize(sums[:-1])

    def _batches(self, texts: Sequence[list[str]]) -> Iterator[tuple[list[int], Any]]:
        for rows in by_length([len(text) + 2 for text in texts]):
            options = {"padding": True, "truncation": True, "max_length": LONGEST, "return_tensors": "pt"}
            words = [[self._space + word for word in texts[row]] for row in rows]
            batch = self.tokenizer(words, is_split_into_words=True, split_special_tokens=True, **options)
            yield rows, batch.to(self.model.device)


def _covering(sentences: Sequence[Sequence[int]]) -> list[int]:
    """Sentences in which many words have not yet been shown three times."""
    shown: Counter[int] = Counter({-1: 3})
    chosen: dict[int, None] = {}
    budget = WORDS_READ
    for share in (0.4, 0.25, 0.12, 0.0):
        for row, sentence in enumerate(sentences):
            if budget > 0 and row not in chosen and sum(shown[word] < 3 for word in sentence) > share * len(sentence):
                chosen[row], budget = None, budget - len(sentence)
                shown.update(sentence)
    return list(chosen)

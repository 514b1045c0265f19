"""From a user's line to sentences of words, from words to a model's tokens, and back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import regex

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.storage import Format
from fairseq_dlsm.text.casing import Casing
from fairseq_dlsm.text.protecting import is_field, split_around_fields, without_fields
from fairseq_dlsm.text.restoring import Restorer, detokenize
from fairseq_dlsm.text.sentences import Cutter, cut, cut_at_stops, split_sentences
from fairseq_dlsm.text.spacing import natural_gap
from fairseq_dlsm.text.subwords import CONTINUES, MAX_WORD_LENGTH, WORD_START, Subwords, open_subwords, subwords_state
from fairseq_dlsm.text.tokenizers import StoredTokenizer, open_tokenizer
from fairseq_dlsm.text.words import Word, count_punctuation, is_literal, split_at_spaces, split_prose

_FORMAT = Format((lambda state: {**state, "tokenizer": None},))
FORMAT = _FORMAT.version
MODES = ("none", "tokenized", "raw")
RESERVED = frozenset(("<s>", "<pad>", "</s>", "<unk>"))
"""The spellings of fairseq's special symbols. In a user's text they are rare words."""
_CAPITAL = regex.compile(r"\b\p{Lu}")


@dataclass(frozen=True)
class Sentence:
    """What a model rewrites at one time.

    Attributes:
        tokens: the model's input, words or subwords.
        cut: this is a chunk of a sentence that had more than `max_tokens` tokens.
        words: where its words stand in the line.
        continues: a chunk other than the first.
        prose: the line was read as raw text.
        protected: the positions of words and phrases that are to come through letter for letter.
    """

    tokens: list[str]
    cut: bool = False
    words: Sequence[Word] = field(default=(), repr=False)
    continues: bool = False
    prose: bool = False
    protected: tuple[range, ...] = ()

    @property
    def place(self) -> slice:
        """Where it stands in its line."""
        return slice(self.words[0].start, self.words[-1].end)


@dataclass(frozen=True)
class Codec:
    """Tokenises and restores text. `Codec()` leaves tokenised text as it is; `learn_codec` fits one to a corpus.

    Attributes:
        mode: `raw` reads each line as prose, and `none` splits it at spaces. `tokenized` splits at spaces too,
            unless the line is plainly prose, unlike the training text.
        max_tokens: the most tokens in a `Sentence`.
        casing: which capitals to take away and to put back.
        clitics: the endings, such as `'s`, that are words of their own.
        exceptions: tokens of tokenised training text, such as `mr.` or `NUM`, that would otherwise suggest prose.
        subwords: the subword model, if any, which splits one word at a time.
        tokenizer: or else one that reads whole sentences, if any.
    """

    mode: str = "none"
    max_tokens: int = 100
    casing: Casing = field(default_factory=Casing, repr=False)
    clitics: tuple[str, ...] = ()
    exceptions: frozenset[str] = field(default=frozenset(), repr=False)
    subwords: Subwords | None = None
    tokenizer: StoredTokenizer | None = field(default=None, repr=False)

    def split(self, line: str) -> list[Sentence]:
        """The sentences of a line, none longer than `max_tokens`; [] if it is blank."""
        prose = self._is_prose(line)
        return list(self._chunks(self._sentences(self._words(line, prose), prose), prose))

    def split_protecting(self, line: str) -> list[Sentence]:
        """As `split`, for rewriting: a template field is one word, and an overlong tokenised line is sentences too."""
        prose = self._is_prose(without_fields(line))
        words = split_around_fields(line, lambda part: self._words(part, prose))
        overlong = not prose and len(words) > self.max_tokens
        sentences = split_sentences(words, cased=False) if overlong else self._sentences(words, prose)
        return list(self._chunks(sentences, prose, cut_at_stops))

    def tokenize(self, words: Sequence[str], prose: bool = True) -> list[str]:
        """The model's tokens for the words of a sentence."""
        if self.tokenizer:
            return self.tokenizer.tokenizer.encode(words)
        return [piece for word in words for piece in self._pieces(word, prose)]

    def join(self, tokens: Sequence[str]) -> list[str]:
        """The words that a model's tokens spell."""
        if self.tokenizer:
            return self.tokenizer.tokenizer.decode(tokens)
        return self.subwords.join(tokens) if self.subwords else [token for token in tokens if token]

    def restore(self, line: str, sentences: Sequence[Sentence], outputs: Sequence[Sequence[str]], domain: str) -> str:
        """`line` with each of its `sentences` replaced by the tokens of an output in `domain`."""
        words = [
            [word.token for word in sentence.words] if sentence.tokens == list(output) else self.join(output)
            for sentence, output in zip(sentences, outputs, strict=True)
        ]
        return self.restore_words(line, sentences, words, domain)

    def restore_words(
        self,
        line: str,
        sentences: Sequence[Sentence],
        outputs: Sequence[Sequence[str]],
        domain: str,
        texts: Mapping[int, str] | None = None,
    ) -> str:
        """Likewise from the words of each output. If none differs from its sentence, it is `line` itself.

        `texts` are written as they are, each in the place of the sentence with that index.
        """
        if not texts and all(map(_is_same, sentences, outputs)):
            return line
        parts: list[str] = []
        last = ""
        for index, (sentence, words) in enumerate(zip(sentences, outputs, strict=True)):
            if not words:
                continue
            if parts:
                before, after = sentences[index - 1].words[-1], sentence.words[0]
                gap = line[before.end : after.start]
                unchanged = (before.token, after.token) == (last, words[0])
                parts.append(gap if gap or unchanged else natural_gap(last, words[0]))
            parts.append((texts or {}).get(index) or self._restore_sentence(line, sentence, words, domain))
            last = words[-1]
        return line[: sentences[0].place.start] + "".join(parts) + line[sentences[-1].place.stop :]

    def encode(self, line: str) -> list[str]:
        """All the tokens of a line, in one list of any length."""
        return [token for sentence in self.split(line) for token in sentence.tokens]

    def decode(self, tokens: Sequence[str], domain: str = "") -> str:
        """Text from tokens without their source. Raw text is spaced as usual, and capitalised as `domain` does."""
        words = self.join(tokens)
        if self.mode != "raw":
            return " ".join(words)
        return detokenize(words, self.casing.habits.get(domain, self.casing.capitalizes))

    def is_copied(self, token: str) -> bool:
        """Whether the token stays out of the vocabulary, so that it can only be copied from the source."""
        if token in RESERVED:
            return True
        if self.tokenizer:
            return False
        mark = self.subwords.whole("") if self.subwords else ""
        return self.mode == "raw" and token.startswith(mark) and is_literal(token.removeprefix(mark))

    def word_starts(self, symbols: Sequence[str]) -> list[bool]:
        """Whether each symbol can start a word. Text that came already split is recognised by its marks."""
        marked = self.subwords.name == "sentencepiece" if self.subwords else self._came_split(symbols)
        return [not marked or symbol.startswith(WORD_START) or symbol in RESERVED for symbol in symbols]

    def word_ends(self, symbols: Sequence[str]) -> list[bool]:
        """Whether each symbol can end a word."""
        marked = self.subwords.name == "fastbpe" if self.subwords else self.mode != "raw"
        return [not (marked and symbol.endswith(CONTINUES)) for symbol in symbols]

    def to_state(self) -> dict[str, Any]:
        """Everything, subword model included, as JSON's types."""
        return {
            "format": FORMAT,
            "mode": self.mode,
            "max_tokens": self.max_tokens,
            "clitics": list(self.clitics),
            "exceptions": " ".join(sorted(self.exceptions)),
            "common_words": " ".join(sorted(self.casing.common)),
            "capitalizes": self.casing.capitalizes,
            "habits": dict(self.casing.habits),
            "lowercase": self.casing.lowercase,
            "subwords": self.subwords and subwords_state(self.subwords),
            "tokenizer": self.tokenizer and {"name": self.tokenizer.name, "model": self.tokenizer.model},
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Codec":
        """The codec that `to_state` described."""
        state = _FORMAT.upgrade(state, "the tokeniser")
        try:
            if state["mode"] not in MODES or state["max_tokens"] < 1:
                raise ValueError
            common = frozenset(state["common_words"].split())
            return cls(
                state["mode"],
                state["max_tokens"],
                Casing(common, state["capitalizes"], dict(state["habits"]), state["lowercase"]),
                tuple(state["clitics"]),
                frozenset(state["exceptions"].split()),
                open_subwords(**state["subwords"]) if state["subwords"] else None,
                open_tokenizer(**state["tokenizer"]) if state["tokenizer"] else None,
            )
        except (KeyError, TypeError, ValueError, AttributeError, RuntimeError):
            raise UserError("the tokeniser's saved settings are damaged; copy the model or data folder again") from None

    def _came_split(self, symbols: Sequence[str]) -> bool:
        return self.mode != "raw" and 10 * sum(symbol.startswith(WORD_START) for symbol in symbols) > len(symbols)

    def _is_prose(self, line: str) -> bool:
        if self.mode != "tokenized":
            return self.mode == "raw"
        rest = " ".join(token for token in line.split() if token not in self.exceptions)
        attached, detached = count_punctuation([rest])
        return (attached > 0 and detached == 0) or (self.casing.lowercase and _CAPITAL.search(rest) is not None)

    def _words(self, line: str, prose: bool) -> list[Word]:
        by_character = self.subwords is None and self.tokenizer is None
        return split_prose(line, self.clitics, by_character=by_character) if prose else split_at_spaces(line)

    def _sentences(self, words: list[Word], prose: bool) -> Iterator[Sequence[Word]]:
        return map(self.casing.normalize, split_sentences(words)) if prose else iter([words])

    def _chunks(self, sentences: Iterator[Sequence[Word]], prose: bool, cutter: Cutter = cut) -> Iterator[Sentence]:
        for words in filter(None, sentences):
            if self.subwords:  # A model that the user gave may normalise characters.
                words = [word._replace(token=self.join(self._pieces(word.token, prose))[0]) for word in words]
            texts = [word.token for word in words]
            if len(tokens := self.tokenize(texts, prose)) <= self.max_tokens:
                yield Sentence(tokens, False, words, False, prose)
                continue
            chunks = list(cutter(words, [len(self.tokenize([text], prose)) for text in texts], self.max_tokens))
            for chunk in chunks:
                yield Sentence(
                    self.tokenize(texts[chunk], prose), len(chunks) > 1, words[chunk], chunk.start > 0, prose
                )

    def _pieces(self, word: str, prose: bool) -> Sequence[str]:
        if self.subwords is None:
            return (word,)
        if len(word) <= MAX_WORD_LENGTH and not (prose and is_literal(word)) and not is_field(word):
            pieces = self.subwords.split(word)
            if len(pieces) <= self.max_tokens:
                return pieces
        return (self.subwords.whole(word),)

    def _restore_sentence(self, line: str, sentence: Sentence, output: Sequence[str], domain: str) -> str:
        if domain not in self.casing.habits and _is_same(sentence, output):
            return line[sentence.place]
        restorer = Restorer(line, sentence.words, output, {index for span in sentence.protected for index in span})
        return (
            restorer.as_prose(self.casing, domain, not sentence.continues) if sentence.prose else restorer.as_tokens()
        )


def _is_same(sentence: Sentence, words: Sequence[str]) -> bool:
    return [word.token for word in sentence.words] == list(words)

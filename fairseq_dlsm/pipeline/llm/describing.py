"""Have the language model put two styles into words, so that a domain's name need not say anything."""

from collections.abc import Container, Sequence

from fairseq_dlsm.backbones.chat import Chat, Preamble, Question
from fairseq_dlsm.pipeline.llm.words import typical_terms
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Text
from fairseq_dlsm.rewriting.llm.knowledge import Knowledge
from fairseq_dlsm.rewriting.llm.sorting import suit
from fairseq_dlsm.text.privacy import holds_secret

SHOWN_WORDS, SHOWN_SENTENCES, TESTED_WORDS = 12, 4, 5
LONGEST = 8
"""In words. A longer answer may quote the user's text."""
_DESCRIBING = Preamble(
    "Each message shows two styles of writing by their labels, their typical words and some sentences. Name each "
    "style in a few English words, by its manner and never by its topics. Keep a label that names a style.",
    (
        (
            "1. x: perhaps, might, seems, possibly\n- It might be that the pump has failed.\n"
            "2. y: certainly, will, clearly, must\n- The team will certainly win on Sunday.",
            "hedged and tentative / confident and direct",
        ),
        (
            "1. long: moreover, in fact, somewhat\n- It was, in fact, a somewhat rainy day.\n"
            "2. short: hey, game, dog, won\n- Our dog won.",
            "long and wordy / short and terse",
        ),
        (
            "1. k: guagua, nanas, chiquito\n- Mira el guau guau, qué bonito.\n"
            "2. set2: perro, dormir, automóvil\n- El automóvil está en el taller.",
            "Spanish baby talk / standard adult Spanish",
        ),
    ),
)
_OPPOSING = Preamble(
    "Each message shows a style of writing by its label and some sentences. Name the style in a few English words, by "
    "its manner and never by its topics, and then the style that is its opposite. Keep a label that names a style.",
    (
        (
            "x\n- It might be that the pump has failed.\n- Perhaps we could meet, if possible.",
            "hedged and tentative / confident and direct",
        ),
        ("short\n- Our dog won.\n- Rain again.", "short and terse / long and wordy"),
        ("k\n- Mira el guau guau, qué bonito.\n- A mimir, chiquito.", "Spanish baby talk / standard adult Spanish"),
    ),
)


def describe(
    chat: Chat, contrasts: Sequence[Contrast], domains: Sequence[Sequence[Text]], private: Container[str]
) -> list[str]:
    """A few words on each of two domains, from its most typical words and sentences."""
    lines, terms = [], [typical_terms(contrast) for contrast in contrasts]
    for number, contrast in enumerate(contrasts, 1):
        texts = [text for text in domains[contrast.domain][:200] if 5 <= len(text.keys) <= 20]
        typical = sorted(texts, key=lambda text: -contrast.log_odds(text.keys))[: 5 * SHOWN_SENTENCES : 5]
        words = ", ".join(terms[number - 1][:SHOWN_WORDS])
        lines.append(f"{number}. {contrast.knowledge.domains[contrast.domain].name}: {words}")
        lines += [f"- {text.prose}" for text in typical]
    found = _two_styles(chat, _DESCRIBING, lines, contrasts[0].knowledge, private)
    if not all(found):
        return found
    # The model may name two styles rightly and in the wrong order.
    fits = [[sum(suit(chat, own[:TESTED_WORDS], style).values()) for style in found] for own in terms]
    return found if fits[0][0] + fits[1][1] >= fits[0][1] + fits[1][0] else found[::-1]


def describe_alone(
    chat: Chat, knowledge: Knowledge, domain: int, texts: Sequence[Text], private: Container[str]
) -> list[str]:
    """A few words on the only domain that has text, and on its opposite, which the latents are then written in."""
    shown = [text for text in texts[:2000] if 6 <= len(text.keys) <= 24][: 2 * SHOWN_SENTENCES] or texts[:1]
    name, description = knowledge.domains[domain]
    lines = [description or name, *(f"- {text.prose}" for text in shown)]
    return _two_styles(chat, _OPPOSING, lines, knowledge, private)


def _two_styles(
    chat: Chat, preamble: Preamble, lines: Sequence[str], knowledge: Knowledge, private: Container[str]
) -> list[str]:
    """Both are empty unless the answer is short and keeps the user's rare words to itself."""
    [answer] = chat.write(preamble, [Question("\n".join(lines), "style / style")])
    found = [part.strip(' "*.') for part in answer.text.strip().partition("\n")[0].split(" / ")]
    sound = len(set(found)) == 2 == len(found) and all(len(w.split()) <= LONGEST and not holds_secret(w) for w in found)
    quoted = set(Text(" ".join(lines)).keys).intersection(Text(" ".join(found).strip()).keys)
    quoted -= {key for domain in knowledge.domains for key in Text(domain.name).keys}
    return found if sound and not any(word in private for word in quoted) else ["", ""]

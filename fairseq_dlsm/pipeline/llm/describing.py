"""Have the language model put two styles into words, so that a domain's name need not say anything."""

from collections.abc import Container, Sequence

from fairseq_dlsm.backbones.chat import Chat, Preamble, Question
from fairseq_dlsm.pipeline.llm.words import typical_terms
from fairseq_dlsm.rewriting.llm.contrast import Contrast
from fairseq_dlsm.rewriting.llm.edits import Text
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
    [answer] = chat.write(_DESCRIBING, [Question("\n".join(lines), "style / style")])
    found = [part.strip(' "*.') for part in answer.text.strip().partition("\n")[0].split(" / ")]
    sound = len(set(found)) == 2 == len(found) and all(len(w.split()) <= LONGEST and not holds_secret(w) for w in found)
    quoted = set(Text(" ".join(lines)).keys).intersection(Text(" ".join(found).strip()).keys)
    quoted -= {key for domain in contrasts[0].knowledge.domains for key in Text(domain.name).keys}
    if not sound or any(word in private for word in quoted):
        return ["", ""]
    # The model may name two styles rightly and in the wrong order.
    fits = [[sum(suit(chat, own[:TESTED_WORDS], style).values()) for style in found] for own in terms]
    return found if fits[0][0] + fits[1][1] >= fits[0][1] + fits[1][0] else found[::-1]

"""One spelling for what the pretrained judges read, so that tokenised and raw outputs are judged alike."""

import regex

_RULES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in [
        (r"``|''|[“”„]", '"'),
        (r"[’‘]", "'"),
        (r"\s+", " "),
        (r"(?<=\w) ?' ?(?=(?:s|t|d|m|re|ll|ve)\b)", "'"),
        (r"(?<=\w) (?=n't\b)", ""),
        (r'" ?([^"]*?) ?"', r'"\1"'),
        (r" (?=[.,;:!?%)\]])|(?<=[(\[$¿¡]) ", ""),
    ]
]


def as_prose(line: str) -> str:
    """The line with its punctuation and clitics attached, and a capital at its start."""
    for pattern, replacement in _RULES:
        line = pattern.sub(replacement, line)
    line = line.strip()
    return line[:1].upper() + line[1:]

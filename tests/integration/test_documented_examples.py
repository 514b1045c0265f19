"""The Python examples of the documentation run as they stand. Only the number of updates is cut down."""

import re
from pathlib import Path

import probes
import pytest
import toy_styles
from forked import run
from toy_styles import write_lines

ROOT = Path(__file__).parents[2]
FRENCH = {"the": "le", "soup": "potage", "was": "était", "and": "et", "some": "du", "we": "nous", "my": "mon"}


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_blocks_of_a_page_run_in_order(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert blocks
    for seed, style in enumerate(("formal", "casual")):
        write_lines(tmp_path / f"{style}.txt", toy_styles.sentences(style, 120, seed))
    english = toy_styles.sentences("formal", 120, tokenized=True)
    write_lines(tmp_path / "en.txt", english)
    write_lines(tmp_path / "fr.txt", [" ".join(FRENCH.get(word, word) for word in line.split()) for line in english])
    run("python", ["\n".join(blocks)], cwd=tmp_path, before=probes.shorten_fits).ok()

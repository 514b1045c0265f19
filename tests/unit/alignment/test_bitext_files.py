"""Bitexts and gold links, as people and other aligners save them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_dlsm.alignment.links import read_links
from fairseq_dlsm.alignment.reading import read_pairs, tokens
from fairseq_dlsm.errors import UserError

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
sentences = st.lists(st.text("aé好\"'|,", min_size=1, max_size=2), min_size=1, max_size=3)
ways = st.tuples(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
starts = st.sampled_from([None, 0, 1, 101])


def saved(path, lines, way, start=None):
    lines = lines if start is None else [f"{number}\t{line}" for number, line in enumerate(lines, start)]
    path.write_bytes("".join(line + way[1] for line in lines).encode(way[0]))
    return path


@seeded
@given(st.lists(st.tuples(sentences, sentences), min_size=2, max_size=4), ways, starts, st.booleans())
def test_every_way_to_save_a_bitext_gives_its_pairs(tmp_path_factory, pairs, way, start, both):
    folder = tmp_path_factory.getbasetemp()
    sources, targets = ([" ".join(pair[side]) for pair in pairs] for side in (0, 1))
    apart = saved(folder / "a", sources, way, start), saved(folder / "b", targets, way, start if both else None)
    lines = [f" {'|||' if both else chr(9)} ".join(pair) for pair in zip(sources, targets, strict=True)]
    for files in (apart, (saved(folder / "c", lines, way, start), None)):
        assert [tuple(map(tokens, pair)) for pair in read_pairs(*files)] == pairs


@seeded
@given(st.lists(st.sets(st.tuples(*[st.integers(0, 12)] * 2), min_size=1), min_size=2, max_size=4), ways, starts)
def test_every_way_to_save_gold_gives_its_links(tmp_path_factory, gold, way, start):
    lines = [" ".join(f"{i}-{j}" for i, j in links) for links in gold]
    naacl = [f"{number:04} {i + 1} {j + 1} S" for number, links in enumerate(gold, 1) for i, j in links]
    for file in (("gold", lines, start), ("naacl", naacl, None)):
        path = saved(tmp_path_factory.getbasetemp() / file[0], file[1], way, file[2])
        assert [links.sure for links in read_links(path)] == gold


def test_line_numbers_that_disagree_are_named(tmp_path):
    (tmp_path / "a").write_text("1\ta\n2\tb\n3\tc\n")
    (tmp_path / "b").write_text("1\tx\n2\ty\n4\tz\n")
    with pytest.raises(UserError, match="line 3 has the number 3 in .* but 4"):
        list(read_pairs(tmp_path / "a", tmp_path / "b"))


def test_blank_lines_at_the_end_of_one_side_are_dropped(tmp_path):
    (tmp_path / "a").write_text("a\nb\n")
    (tmp_path / "b").write_text("x\ny\n\n \n")
    assert list(read_pairs(tmp_path / "a", tmp_path / "b")) == [("a", "x"), ("b", "y")]
    (tmp_path / "b").write_text("x\n\ny\n")
    with pytest.raises(UserError, match="has 2 lines but .* has 3"):
        list(read_pairs(tmp_path / "a", tmp_path / "b"))

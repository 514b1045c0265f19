import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_in import StandIn, swapping

from fairseq_dlsm import UserError
from fairseq_dlsm.documents import transfer_document

SRT = """1
00:00:01,000 --> 00:00:02,000
{\\an8}<i>The tea was
good,</i>

2
00:00:02,000 --> 00:00:03,500
and so was the pie.
3
00:00:04,000 --> 00:00:05,000
- Was it good?
- [good music] ANNA: Yes.

4
00:00:06,000 --> 00:00:07,000
BOB: Very <font color="good">good</font>.
"""
VTT = """WEBVTT good

NOTE good

STYLE
::cue(good) { color: red }

good
00:01.000 --> 00:02.000 align:start
<v Mr good>Tea &amp; pie <00:01.500>are good.
<v Bob>So good.
"""


def test_sentences_are_read_whole_over_lines_and_cues():
    model = swapping(good="very fine")
    found = transfer_document(model, SRT, "casual", format="srt")
    assert model.calls[0][0][:2] == ["The tea was good, and so was the pie.", "Was it good?"]
    assert found == re.sub(r"good(?=[,?<])", "very fine", SRT)


def test_webvtt_keeps_its_notes_names_and_voices_and_escapes_new_signs():
    found = transfer_document(swapping(good="a<b & c"), VTT, "casual", format="vtt")
    assert found == VTT.replace("good.", "a&lt;b &amp; c.")


@pytest.mark.parametrize("new", ["<b>", "-->", "{\\an1}"])
def test_a_rewrite_makes_no_tag_or_time(new):
    assert transfer_document(swapping(good=new), SRT, "casual", format="srt") == SRT


def test_no_cue_is_left_empty():
    model = StandIn(lambda text: text.replace(" and so was the pie.", ""))
    assert transfer_document(model, SRT, "casual", format="srt") == SRT


def test_a_file_without_times_is_refused():
    with pytest.raises(UserError, match="has no times .* --format text"):
        transfer_document(StandIn(), "Just some text.\n", "casual", format="srt")


WORDS = st.sampled_from(["tea", "Is", "good.", "<i>a b</i>", "&amp;", "♪", "[door]", "12", "né,"])
LINES = st.tuples(st.sampled_from(["", "- ", " "]), st.lists(WORDS, min_size=1, max_size=4).map(" ".join)).map("".join)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(LINES, max_size=3), max_size=6), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_any_file_keeps_all_but_its_words(cues, ending, vtt):
    blocks = [f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n" + "\n".join(lines) for n, lines in enumerate(cues)]
    document, kind = "\n\n".join(blocks).replace("\n", ending), "vtt" if vtt else "srt"
    assert transfer_document(StandIn(), document, "casual", format=kind) == document
    words = {"tea": "teas", "Is": "Was", "good": "fine", "né": "born"}
    assert transfer_document(swapping(**words), document, "casual", format=kind) == swapping(**words).change(document)

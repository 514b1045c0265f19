"""The way of a sentence, with a scripted model that reads and writes plain text."""

import pytest

from fairseq_dlsm import UserError
from fairseq_dlsm.documents import transfer_document
from fairseq_dlsm.documents.terms import read_glossary, read_lists
from fairseq_dlsm.hub import Model
from fairseq_dlsm.pipeline import verdict
from fairseq_dlsm.pipeline.presets import PRESETS
from fairseq_dlsm.rewriting.checks import CHECKS, has_words
from fairseq_dlsm.rewriting.choosing import Chooser
from fairseq_dlsm.rewriting.foreign import is_code, is_out_of_scope
from fairseq_dlsm.rewriting.glossary import Glossary
from fairseq_dlsm.rewriting.profile import Profile
from fairseq_dlsm.rewriting.proposing import Candidate, Domain, Source
from fairseq_dlsm.rewriting.rewriter import Rewriter
from fairseq_dlsm.rewriting.weights import NETWORK, Weights
from fairseq_dlsm.text.codec import Codec
from fairseq_dlsm.text.protecting import Terms

CODEC = Codec("raw")
SHARED = ["the meeting is on the hill at noon", "we waited for the bus and it was late"] * 30
OLD, NEW = ([*SHARED, *[line] * 30] for line in ("so thou shalt pay", "so you will pay"))
PROFILE = Profile.learn([line.split() for line in lines] for lines in (OLD, NEW))


def model(write, *, verbatim=True, lists=None, profile=PROFILE, **parts):
    """`write` gives a source's rewrites. One that says "maybe" is doubtful."""

    def candidate(text):
        found = Candidate.of_text(text, CODEC, -len(text), {"sound": 0.1 if "maybe" in text else 0.9})
        return found if verbatim else found._replace(text=None)

    def proposer(sources, search):
        return [[candidate(text) for text in write(source)] for source in sources]

    if again := parts.pop("again", None):
        parts["retry"] = lambda sources, failures, _: [[candidate(again(own))] for own in failures]
    parts = {"scorers": [], "gate": has_words, **parts}
    chooser = Chooser(
        proposer, weights=Weights({NETWORK: 1}), confidence=lambda own, _: own["sound"], profile=profile, **parts
    )
    return Model(Rewriter([Domain("old"), Domain("new")], CODEC, chooser, min_confidence=0.5), lists=lists)


def replacing(old, new, **parts):
    return model(lambda source: [source.text.replace(old, new)], **parts)


def test_a_text_is_written_letter_for_letter_and_the_rest_stays():
    rewriting = replacing("So thou shalt pay.", "Well ,you will pay.  OK?")
    assert rewriting.transfer("- Hm.   So thou shalt pay.\tGo!", "new", checks=False) == [
        "- Hm.   Well ,you will pay.  OK?\tGo!"
    ]
    assert replacing("a  b", "a b").rewrite("a  b", "new")[0].text == "a b"
    assert "line break" in replacing("thou ", "you\n").rewrite("so thou go", "new")[0].reason


@pytest.mark.parametrize("kind", ["text", "markdown"])
def test_a_source_has_its_raw_sentence_and_those_beside_it(kind):
    seen = []
    listening = model(lambda source: seen.append((source.before, source.text, source.after)) or [])
    transfer_document(listening, "One “is”  here. Two go. Three go.\n\nFour go.\n", "new", format=kind)
    first = seen[0][1]
    assert " ".join(first.split()) == "One “is” here."
    assert seen == [
        ("", first, "Two go."),
        (first, "Two go.", "Three go."),
        ("Two go.", "Three go.", ""),
        ("", "Four go.", ""),
    ]


def test_a_second_try_hears_what_failed_and_nothing_is_checked_or_scored_twice():
    heard, checked, scored = [], [], []

    def scorer(choices):
        scored.extend(text for choice in choices for text in choice.texts[1:])
        return [[0.0] * len(choice.candidates) for choice in choices]

    def known(choices):
        assert all(len(choice.candidates) == 1 for choice in choices)
        return [[1.0]] * len(choices)

    scorer.name, known.name = "other", "sound"
    first = {"thou shalt pay": ["you will not pay", "you will not pay", "maybe you pay"], "thou go": ["you go"]}
    rewriting = model(
        lambda source: first[source.text],
        again=lambda failures: heard.append([(f.candidate.text, f.reason) for f in failures]) or "you will pay",
        checks=(lambda source, words, profile: checked.append(words), *CHECKS),
        scorers=[scorer, known],
    )
    assert rewriting.transfer(list(first), "new") == ["you will pay", "you go"]
    assert heard == [[("you will not pay", "it adds a negation"), ("maybe you pay", "its confidence is below 0.5")]]
    assert len(checked) == len(set(checked)) == 4
    assert scored == ["maybe you pay", "you go", "you will pay"]


def test_a_line_that_keeps_the_old_style_says_so():
    missed, mended, neutral = replacing("thou shalt go", "you will go").rewrite(
        ["thou shalt pay", "thou shalt go", "we waited"], "new"
    )
    assert (missed.outcome, missed.to_json()["off_style"]) == ("left", True)
    assert mended.changed and "off_style" not in mended.to_json() | neutral.to_json()


@pytest.mark.parametrize(
    ("proposal", "reason"),
    [
        ("it may not be by them", "only deletes 'utilized'"),
        ("it may be used by them", "drops a negation"),
        ("it maybe not be used by them", "confidence"),
        ("it may not be utilized by people", "to be avoided"),
    ],
)
def test_a_term_to_avoid_stays_and_is_reported_unless_a_sound_rewrite_does_without(proposal, reason, caplog):
    source, rewriting = "it may not be utilized by them", model(lambda _: [proposal], verbatim=False)
    (result,) = rewriting.rewrite(source, "new", avoid=["Utilized"])
    assert (result.text, result.off_style, result.unavoided) == (source, True, ("utilized",))
    assert reason in result.reason
    assert rewriting.transfer(source, "new", avoid=["utilized"]) == [source] and "line 1: 'utilized'" in caplog.text
    sound = model(lambda _: [proposal, "it may not be used by them"], verbatim=False)
    assert sound.transfer(source, "new", avoid=["utilized"]) == ["it may not be used by them"]


def test_a_kept_term_is_kept_in_its_other_forms():
    (result,) = replacing(" users", "").rewrite("only qualified users go", "new", keep=["Qualified User"])
    assert not result.changed and "protected 'qualified users'" in result.reason


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("don't", "I do n't and DON’T do", ["do n't", "DON’T"]),
        ("can", "I can't, a cane can", ["can"]),
        ("C++", "c ++ and C", ["c ++"]),
        ("new york", "New  York, newyork", ["New  York"]),
        ("café", "cafe\u0301 cafe", ["cafe\u0301"]),
        ("東京", "私は東京へ", ["東京"]),
    ],
)
def test_terms_are_whole_words_in_any_case_and_spacing(term, text, found):
    assert [text[slice(*span)] for span in Terms([term, f"{term} at length"]).spans(text)] == found


@pytest.mark.parametrize(
    "line",
    ["Je ne sais pas si vous avez raison, on a dit non.", "SELECT name FROM users WHERE you = 'are'", "Да, a так."],
)
def test_code_and_other_languages_come_back_unchanged(line):
    (result,) = model(lambda source: [f"{source.text} so"]).rewrite(line, "new", replace={"a": "one", "name": "title"})
    assert (result.text, result.outcome, result.off_style) == (line, "left", False)


def test_a_stray_foreign_line_in_the_corpus_does_not_make_its_language_known():
    line = "no me gusta la comida porque es muy mala"
    large = Profile.learn([text.split() for text in [*lines * 60, line]] for lines in (OLD, NEW))
    assert "another language" in model(lambda source: [f"{line} so"], profile=large).rewrite(line, "new")[0].reason


def test_code_is_recognised_by_its_words_where_fairseq_hands_over_no_text():
    assert is_out_of_scope(Source(("SELECT", "it", "FROM", "the", "bus", "WHERE", "you", "=", "we"), 0, 1), PROFILE)


@pytest.mark.parametrize(
    "line", ["Ay, marry.", "Prithee, sirrah, wherefore dost thou tarry hither?", "lol idk wat u mean bro"]
)
def test_short_and_archaic_lines_are_rewritten(line):
    assert model(lambda source: [f"{source.text} so"]).rewrite(line, "new")[0].changed


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("select name from users where you = 'are';", True),
        ('if (you == "are") {', True),
        ("total = add(you, me)", True),
        ("def pay(you):", True),
        ('git commit -m "you are here"', True),
        ("great food = happy me", False),
        ("Call pay() when you are ready, and set max_size to what you need for the job.", False),
        ("Give the name(s) of the user(s); then select one from the list.", False),
        ("GET OUT FROM WHERE YOU ARE", False),
        ("It is well -- or is it -- said {name}.", False),
    ],
)
def test_code_is_told_from_prose_that_mentions_it(line, code):
    assert is_code(line) == code


def test_a_first_word_is_no_name():
    assert replacing("Either party", "Each side").rewrite("Either party may go.", "new")[0].changed
    assert replacing("Register", "Sign up").rewrite('He said: "Register now."', "new")[0].changed
    assert "name" in replacing("GitHub", "It").rewrite("GitHub may go.", "new")[0].reason


def test_a_language_without_a_list_of_negations_gets_none_and_the_fit_says_so():
    lines = ["minä en tiedä mitä hän sanoi eilen", "se on hyvä ja kaunis talo järven rannalla"] * 20
    finnish = Profile.learn([line.split() for line in lines] for _ in range(2))
    assert (finnish.language_code, finnish.language.negations) == ("fi", frozenset())
    tried = verdict.attempt(
        model(lambda _: [], profile=finnish).rewriter, [Source(("se",), 0, 1)], 0.5, PRESETS["light"]
    )
    said = "\n".join(verdict.summary(tried, ["old", "new"]))
    assert "negations, numbers in words and pronouns cannot be checked" in said and "must stay" not in said


ENTRIES = {"prior to": "before", "utilize": "use", "select": "choose", "error": "fault", "fee": "hourly rate"}
ENTRIES |= {
    "user": "end user",
    "github": "GitHub",
    "kid": "child",
    "commence": "set out",
    "link": "URL",
    "App": "program",
}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Prior to that, PRIOR TO this.", "Before that, BEFORE this."),
        ("She utilizes it, utilized it and is utilizing it.", "She uses it, used it and is using it."),
        ("We selected one; it was not selected.", "We chose one; it was not chosen."),
        (
            "An error, a fee, a link, two errors and the kids.",
            "A fault, an hourly rate, a URL, two faults and the children.",
        ),
        ("A user, an end user and end users.", "An end user, an end user and end users."),
        ("It commenced on Github. App stores sell the App.", "It set out on GitHub. Program stores sell the program."),
        ("See error.log, https://a.org/user, {user} and the utility.", None),
    ],
)
def test_a_replacement_follows_case_article_and_inflection(source, expected):
    assert Glossary(ENTRIES.items(), "en").substitute(source) == (expected or source)


def test_a_network_is_kept_from_the_terms_that_are_replaced_by_rule():
    meddling = replacing("prior to", "after", verbatim=False)
    assert meddling.transfer("thou pay prior to noon", "new", replace=ENTRIES) == ["thou pay before noon"]
    sound = replacing("thou", "you", verbatim=False)
    assert sound.transfer("thou pay a fee, no user fee", "new", replace=ENTRIES, keep=["user fee"]) == [
        "you pay an hourly rate, no user fee"
    ]


def test_a_model_that_reads_the_glossary_must_follow_it():
    def told(proposal):
        return model(lambda _: [proposal], reads_glossary=True).transfer(
            "ask Anna first", "new", replace={"Anna": "Berta"}
        )

    assert told("first ask Berta") == ["first ask Berta"]
    assert told("first ask somebody") == ["ask Berta first"]


def test_a_folder_holds_its_own_lists(tmp_path):
    (tmp_path / "keep.txt").write_text("error code\n")
    (tmp_path / "avoid.csv").write_text("noon,dusk\n")
    (tmp_path / "replace.csv").write_bytes(
        "Term;Replacement;Note\r\nerror;défaut;why\r\nfee;cost\r\n".encode("utf-8-sig")
    )
    own = model(lambda _: [], lists=read_lists(tmp_path))
    (result,) = own.rewrite("the error code, error and fee at noon", "new", replace={"fee": "price"})
    assert (result.text, result.unavoided) == ("the error code, défaut and price at noon", ("noon",))


@pytest.mark.parametrize(("rows", "message"), [("a\tb\nc\n", "line 2: 'c' stands alone"), ("a\tb\nA\tc\n", "both")])
def test_a_bad_glossary_is_refused_by_line(tmp_path, rows, message):
    (tmp_path / "g.tsv").write_text(rows)
    with pytest.raises(UserError, match=message):
        read_glossary(tmp_path / "g.tsv")

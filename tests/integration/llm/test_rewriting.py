"""What becomes of a scripted model's answers, and of the files that people edit."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from scripted_chat import HOUSE, sentences, swap
from stand_in import serving

import fairseq_dlsm
from fairseq_dlsm import UserError

OLD, NEW = "Our customers will purchase the big engine.", "Our clients will buy the big engine."


@pytest.fixture
def asking(folder, load):
    """The model of the house style with no rule for any word, so that the language model is asked."""
    styles = folder / "styles.toml"
    styles.write_text(styles.read_text().replace("\nalways.", "\nsuggest."))
    return load()


@pytest.fixture
def described(script):
    """A model without text, whose edits no counts can undo."""
    return fairseq_dlsm.fit(None, "plain", preset="llm", base="base", describe={"plain": "plain and short"})


@pytest.mark.parametrize("by_rule", [True, False])
def test_only_the_words_of_the_style_change(request, script, by_rule):
    model = request.getfixturevalue("load")() if by_rule else request.getfixturevalue("asking")
    lines = sentences("a", 30, 7)
    assert model.transfer(lines, "b") == [swap(line, HOUSE) for line in lines]
    assert model.transfer([NEW], "a") == [OLD] and (by_rule or script.asked)


def test_a_sentence_in_the_wanted_style_is_not_put_to_the_model(asking, script):
    [result] = asking.rewrite([NEW], "b")
    assert (result.outcome, result.off_style, script.asked) == ("left", False, [])


@pytest.mark.parametrize("kind", ["asking", "described"])
@pytest.mark.parametrize(
    "source, answer, kept",
    [
        ("We utilise GitHub for the school.", "We use Basecamp for the school.", "GitHub"),
        ("We purchase it under this Agreement.", "We buy it under this transaction.", "Agreement"),
        ("We purchase 12 engines.", "We buy 20 engines.", "12"),
        ("We purchase it for {name} today.", "We buy it for you today.", "{name}"),
        ("Then Anna paid Bob to purchase it.", "Then Bob paid Anna to buy it.", "Anna paid Bob"),
        ("We purchase 12 boats and 30 pumps.", "We buy 30 boats and 12 pumps.", "12 boats"),
        ("Then he will purchase the engine.", "Then she will buy the engine.", " he "),
    ],
)
def test_names_terms_numbers_and_persons_stay(request, script, kind, source, answer, kept):
    model = request.getfixturevalue(kind)
    script.answers[source] = answer
    [result] = model.rewrite([source], model.domains[kind == "asking"])
    assert kept in result.text and script.was_told(source)
    assert result.text == swap(source, HOUSE) or (result.text == source and result.reason)


@pytest.mark.parametrize(
    "answer, usable",
    [
        (f"Here is the rewritten text:\n\n{NEW}", True),
        (f"{NEW}\n\nNote: I replaced two words.", True),
        (f'"{NEW}"', True),
        ("I'm sorry, but I cannot help with that request.", False),
        ("That sounds like a wonderful plan, good luck to you!", False),
        (f"{NEW} [change: purchase → buy]", False),
        ("", False),
    ],
)
@pytest.mark.parametrize("kind", ["asking", "described"])
def test_no_answer_refusal_or_comment_reaches_the_output(request, script, kind, answer, usable):
    model = request.getfixturevalue(kind)
    script.answers[OLD] = answer
    assert model.transfer([OLD], model.domains[kind == "asking"])[0] in ([NEW] if usable else [OLD, NEW])


def test_an_example_is_not_repeated_for_another_sentence(script):
    example = {"stiff": "Kindly permit your servant to address you.", "plain": "Please let your servant talk to you."}
    model = fairseq_dlsm.fit(None, "model", preset="llm", base="base", pairs=[example])
    like, unlike = "Pray permit your servant to address you.", "The engine is most satisfactory."
    script.answers = {like: example["plain"], unlike: f"The engine is fine. {example['plain']}"}
    assert model.transfer([like, unlike], "plain", checks=False) == [example["plain"], unlike]


UTILISED = "The room may not be utilized by the staff."


@pytest.mark.parametrize(
    "source, answer, terms",
    [
        (UTILISED, "The room may be used by the staff.", {}),
        (UTILISED, "The room may be used by the staff.", {"avoid": ["utilized"]}),
        ("The room is not utilized by the staff.", "The room is used by the staff.", {}),
        ("I utilized the room for the work.", "You used the room for the work.", {"avoid": ["utilized"]}),
        ("We will meet in the room at 3pm today.", "We will meet in the room at 3am today.", {}),
        ("The room (the big one) is free.", "The room (the large one is free.", {}),
        ("The staff must clean the room.", "The staff should clean the room.", {}),
    ],
)
def test_no_negation_person_unit_or_duty_changes(described, script, source, answer, terms):
    script.answers[source] = answer
    sound = source.replace("utilized", "used") if terms else source
    assert described.transfer([source], "plain", **terms) == [sound] and script.was_told(source)


@pytest.mark.parametrize(
    "source, answer, wanted",
    [
        ("It is not possible to open the door.", "It is impossible to open the door.", None),
        ("Thanks for the engine dude !", "Thank you for the engine, sir!", None),
        (
            "The workers ring the office and then leave.",
            "The workers call the office.\nThen they leave.",
            "The workers call the office. Then they leave.",
        ),
    ],
)
def test_a_sound_rewrite_comes_through_whole(described, script, source, answer, wanted):
    script.answers[source.replace(" !", "!")] = answer
    assert described.transfer([source], "plain", min_confidence=0) == [wanted or answer]


def test_a_correction_keeps_the_case_of_another_line_and_holds_for_each_sentence(load):
    model, old = load(), "Kindly ring the office. We met there."
    model.teach([{"a": old, "b": "Kindly ring the office. We spoke there."}])
    lines = ["KINDLY RING THE OFFICE.", "We met there."]
    assert model.transfer(lines, "b") == ["KINDLY RING THE OFFICE.", "We spoke there."]


def test_a_rewrite_that_lost_a_name_is_asked_for_again(described, script):
    source = "We will purchase the engine from the firm of Anna Berg in the morning."
    script.answers[source] = ["We will buy the engine in the morning.", swap(source)]
    assert described.transfer([source], "plain") == [swap(source)] and len(script.asked) > 1


@pytest.mark.parametrize("source", ["Can we purchase the engine?", '"We purchase the engine."', 'We purchase "tea"'])
def test_without_text_a_sentence_is_put_in_quotes_that_do_not_reach_the_output(described, script, source):
    assert described.transfer([source], "plain") == [swap(source)]
    assert script.was_told(source if source[0] == '"' else f'"{source}"')


def test_a_doubtful_rewrite_is_withheld(described, script):
    source = "Our customers will purchase the engine."
    [sure] = described.rewrite([source], "plain")
    script.surprisal = 12.0
    [doubtful] = described.rewrite([source], "plain")
    assert sure.changed and doubtful.confidence < described.min_confidence < sure.confidence
    assert (doubtful.text, doubtful.withheld) == (source, sure.text)


def test_a_line_that_the_model_leaves_in_the_old_style_is_marked_and_counted(asking, dlsm, folder, script):
    script.answers[OLD] = OLD
    result = dlsm("transfer", folder, "--to b --base base --json", stdin=f"{OLD}\nThe teams utilise it.\n").ok()
    assert [json.loads(line).get("off_style", False) for line in result.out.splitlines()] == [True, False]
    assert "1 still" in result.err


@pytest.mark.parametrize("by_rule", [True, False])
def test_terms_are_kept_avoided_and_replaced(request, script, by_rule):
    model = request.getfixturevalue("load")() if by_rule else request.getfixturevalue("asking")
    assert "customers" in model.transfer([OLD], "b", keep=["customer"])[0]
    assert model.transfer([OLD], "b", replace={"engine": "motor"}) == [NEW.replace("engine", "motor")]
    assert model.transfer([OLD], "b", avoid=["big"]) == [NEW.replace("big", "large")]
    [stuck] = model.rewrite([OLD], "b", avoid=["engine"])
    assert stuck.unavoided == ("engine",) and stuck.off_style


def test_a_document_keeps_its_markup(asking, dlsm, folder):
    second = "The teams utilise [the pump](https://example.org/purchase) and `purchase()`."
    Path("notes.md").write_text(text := f"# Notes\n\n{OLD} {second}\n\n    purchase = 1\n")
    written = dlsm("transfer", folder, "notes.md --to b --base base").ok().out
    assert written == text.replace(OLD, NEW).replace("utilise", "use")


def test_the_sentences_of_a_paragraph_are_one_conversation(asking, dlsm, folder, server):
    Path("notes.md").write_text(f"{OLD} The teams utilise it.\n")
    dlsm("transfer", folder, "notes.md --to b --endpoint", server.url).ok()
    *_, answer, question = (message["content"] for message in server.script.asked[-1])
    assert answer == swap(OLD) and "The teams utilise it." in question


def test_check_needs_no_language_model_until_it_suggests(dlsm, folder, server):
    Path("notes.txt").write_text(f"{NEW}\n{OLD}\n")
    found = dlsm("check", folder, "notes.txt --to b --json")
    assert found.status == 1 and [json.loads(line)["line"] for line in found.out.splitlines()] == [2]
    suggested = dlsm("check", folder, "notes.txt --to b --json --suggest --endpoint", server.url)
    assert json.loads(suggested.out)["suggestion"] == NEW


def test_what_is_taught_holds_at_once_and_later_and_the_latest_pair_counts(load):
    model, first, second = load(), "Our buyers get the big engine.", "They get the big engine."
    for fixed in (first, second, first, OLD):
        assert model.teach([{"a": OLD, "b": fixed}]) == 1
        assert model.transfer([OLD], "b") == load().transfer([OLD], "b") == [fixed]
    assert model.teach([{"a": OLD, "b": OLD}, {"a": "Mail me@example.org.", "b": "Write to me@example.org."}]) == 0
    with pytest.raises(UserError, match="no string"):
        model.teach([{"a": OLD, "b": None}])


def test_a_taught_word_is_asked_for_in_other_sentences(load, script):
    model = load()
    model.teach([{"a": "We requisition a boat.", "b": "We order a boat."}])
    script.answers["They requisition the pump."] = "They order the pump."
    assert model.transfer(["They requisition the pump."], "b") == ["They order the pump."]


def test_models_that_are_taught_at_the_same_time_lose_no_pair(load, folder):
    lessons = [[{"a": f'We "purchase" {n}\\.', "b": f"We get {n} – 😀."}] for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda model, pairs: model.teach(pairs), [load() for _ in lessons], lessons)) == [1] * 6
    assert load().teach([pair for [pair] in lessons]) == 0


def test_the_server_rewrites_and_is_taught(dlsm, folder, server, monkeypatch):
    served = []
    with monkeypatch.context() as patch:
        patch.setattr("signal.signal", lambda *_: None)
        patch.setattr("fairseq_dlsm.cli.server.serve", lambda model, *_: served.append(model))
        dlsm("serve", folder, "--endpoint", server.url).ok()
    with serving(*served) as address, httpx.Client(base_url=address, trust_env=False) as client:

        def rewrite():
            return client.post("/transfer", json={"texts": [OLD], "to": "b"}).json()["results"][0]["text"]

        assert client.get("/health").json()["teachable"] and rewrite() == NEW
        assert client.post("/teach", json={"pairs": [{"a": OLD, "b": "Get it."}]}).json() == {"added": 1}
        assert rewrite() == "Get it." and "Get it." in (folder / "examples.toml").read_text()
        server.intercept = lambda: (401, {}, {})
        assert client.post("/transfer", json={"texts": ["It is here."], "to": "b", "strength": 1}).status_code == 502


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_edited_files_take_effect_however_they_were_saved(folder, load, script, encoding):
    def save(name, text):
        (folder / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))

    styles = (folder / "styles.toml").read_text()
    save("styles.toml", styles.replace("[from.a.to.b]", '[from.a.to.b]\nalways."engine" = "café"'))
    example = '\n# My own.\n[[example]]\ntext.a = "We purchase tea."\ntext.b = "Let’s get thé."\n'
    save("examples.toml", (folder / "examples.toml").read_text() + example)
    save("guide.md", "Don’t be “formal”.\nBe brief.\n")
    model = load()
    assert model.transfer([OLD, "We purchase tea."], "b") == [NEW.replace("engine", "café"), "Let’s get thé."]
    model.transfer(["It is here."], "b", strength=1)
    assert script.was_told("Don’t be “formal”.\nBe brief.") and not script.was_told("\ufeff")
    assert model.teach([{"a": OLD, "b": "Привет."}]) == 1 and load().transfer([OLD], "b") == ["Привет."]
    assert "# My own." in (folder / "examples.toml").read_text()


@pytest.mark.parametrize("remove", [Path.unlink, lambda path: path.write_text("")])
def test_a_model_works_and_learns_without_its_examples(folder, load, remove):
    remove(folder / "examples.toml")
    assert load().transfer([OLD], "b") == [NEW] and load().teach([{"a": OLD, "b": "Get it."}]) == 1
    assert load().transfer([OLD], "b") == ["Get it."]


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("styles.toml", '[descriptions]\na = "open', "line 2|end of document"),
        ("styles.toml", "[descriptions]\nc = 'plain'", "'c' is none of the domains"),
        ("styles.toml", "[descriptions]\na = 3", "lacks its quotes"),
        ("styles.toml", "[from.a.to.b]\nalway.x = 'y'", "'alway' is none of"),
        ("styles.toml", "[from.a.to.b]\nchange = 'x'", "must be a list"),
        ("styles.toml", "[from.a.to.b]\nalways = ['x']", "always must be"),
        ("styles.toml", "[from.a]\nto = 'b'", "to must be"),
        ("styles.toml", "format = 99", "upgrade"),
        ("examples.toml", "[[example]]\ntext.a = 'One.'", "example 1 lacks a text"),
        ("examples.toml", "[[example]]\na = 'One.'\nb = 'Two.'", "'a' is none of"),
        ("examples.toml", "[example]\ntext.a = 'One.'\ntext.b = 'Two.'", "example must be"),
        ("counts.json", '{"format": 1', "damaged"),
    ],
)
def test_a_badly_edited_file_is_named_with_its_fault(folder, load, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(UserError, match=f"{name}.*({message})"):
        load()

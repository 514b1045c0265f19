import random

import pytest

WORDS = {"neg": ["bad", "awful", "rude"], "pos": ["good", "great", "kind"]}
NOUNS = ["food", "staff", "room", "tea", "music"]


@pytest.fixture(scope="session")
def judge_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def private_cache(monkeypatch, judge_cache):
    monkeypatch.setenv("XDG_CACHE_HOME", str(judge_cache))


@pytest.fixture
def corpus(tmp_path):
    """Reviews whose one adjective gives the domain, with `perfect/` outputs beside them that equal the references."""
    generator = random.Random(0)

    def write(name, domain, plan):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        lines = (f"i think the {noun} was {WORDS[domain][word]} today .\n" for noun, word in plan)
        (tmp_path / name).write_text("".join(lines))

    for source, target in (("neg", "pos"), ("pos", "neg")):
        train, test = ([(generator.choice(NOUNS), generator.randrange(3)) for _ in range(size)] for size in (80, 10))
        write(f"corpus/train.{source}", source, train)
        write(f"corpus/test.{source}", source, test)
        write(f"corpus/test.{source}-{target}.ref0", target, test)
        write(f"perfect/{source}-{target}", target, test)
    return tmp_path / "corpus"

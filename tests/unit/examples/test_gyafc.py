import subprocess
import sys

import pytest

from fairseq_dlsm.text.corpus import Corpus


@pytest.fixture
def gyafc(tmp_path):
    """As in the real corpus, `formal.ref<N>` is as long as `informal`, and `informal.ref<N>` as long as `formal`."""
    sizes = {"train/formal": 20, "train/informal": 20}
    for part in ("tune", "test"):
        sizes |= {f"{part}/informal": 3, f"{part}/formal": 2}
        for number in range(4):
            sizes |= {f"{part}/formal.ref{number}": 3, f"{part}/informal.ref{number}": 2}
    for name, size in sizes.items():
        path = tmp_path / "GYAFC_Corpus/Entertainment_Music" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{name} {number}\n" for number in range(size)))
    return tmp_path / "GYAFC_Corpus"


def test_conversion(gyafc, examples, tmp_path):
    subprocess.run([sys.executable, examples / "formality/gyafc.py", gyafc, "out"], cwd=tmp_path, check=True)
    corpus = Corpus.open(tmp_path / "out")
    references = corpus.references("valid", "informal", "formal")
    assert [lines[0] for lines in references] == [f"tune/formal.ref{number} 0" for number in range(4)]
    assert corpus.references("test", "formal", "informal")[3] == ["test/informal.ref3 0", "test/informal.ref3 1"]
    formal, informal = ([line.split()[1] for line in corpus.lines("train", domain)] for domain in corpus.domains)
    assert formal != informal and sorted(formal) == sorted(informal)


def test_missing_and_short_files_are_named(gyafc, script, tmp_path):
    main = script("formality/gyafc").main
    with pytest.raises(SystemExit, match="Family_Relationships"):
        main([str(gyafc), str(tmp_path / "out"), "--genre", "Family_Relationships"])
    (gyafc / "Entertainment_Music/test/formal.ref2").write_text("one\n")
    with pytest.raises(SystemExit, match="formal.ref2 has 1 lines"):
        main([str(gyafc / "Entertainment_Music"), str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()

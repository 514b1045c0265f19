"""Fixtures that cost seconds. Each is built once a session, whichever xdist worker asks first; tests only read them."""

import contextlib
import gc
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import probes
import pytest
import scripted_chat
import tiny_pretrained
import toy_styles
from forked import has_gpu, run
from training import World, train_prior

os.environ["HF_HUB_OFFLINE"], os.environ["HF_HUB_CACHE"] = "1", os.devnull  # Only tests/real_models fetches any.
os.environ["DLSM_CACHE"] = ""  # No test recalls another's rewrites.

Shared = Callable[[str, Callable[[Path], None]], Path]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--keep-fixtures", type=Path, metavar="FOLDER", help="reuse the trained fixtures between runs")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Under `--dist loadgroup`, tests that share a module's runs go to one process."""
    for item in items:
        shares = not {"runs", "trained", "cuda"}.isdisjoint(item.fixturenames)
        if shares and config.pluginmanager.hasplugin("xdist"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def pytest_collection_finish() -> None:
    """Spare the garbage collector the objects of all that was imported."""
    gc.freeze()


@pytest.fixture
def cuda() -> Iterator[str]:
    """The device "cuda" for a test in this process: the real GPU, or else the pretend one."""
    from pretend_gpu import pretend_gpu

    with contextlib.nullcontext() if has_gpu() else pretend_gpu():
        yield "cuda"


@pytest.fixture
def script(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[scripted_chat.Script]:
    """A scripted language model. It answers for the folder `base` in the current folder, which is new."""
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "assets")
    monkeypatch.chdir(scripted_chat.write_base(tmp_path / "base").parent)
    with scripted_chat.as_local_model(scripted_chat.Script()) as script:
        yield script


@pytest.fixture(scope="session")
def shared(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Shared:
    """`shared(name, build)` is a folder that `build` has filled."""
    base = tmp_path_factory.getbasetemp()
    base = request.config.getoption("--keep-fixtures") or (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base)

    def folder(name: str, build: Callable[[Path], None]) -> Path:
        path, done = base.absolute() / name, base / f"{name}.done"
        with filelock.FileLock(base / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir()
                build(path)
                done.touch()
        return path

    return folder


@pytest.fixture(scope="session")
def world(shared: Shared) -> World:
    """Only formal text has references, and only in the casual style."""

    def build(folder: Path) -> None:
        corpus = toy_styles.write_corpus(folder / "corpus", toy_styles.STYLES, size=60, tokenized=True)
        for split, seed in (("valid", 20), ("test", 30)):
            references = toy_styles.sentences("casual", 12, seed, tokenized=True)
            toy_styles.write_lines(corpus / f"{split}.formal-casual.ref0", references)
        run("dlsm prepare", corpus, "--out", folder / "data").ok()
        for style in toy_styles.STYLES:
            train_prior(folder / "data" / style, folder / style, "transformer_lm" if style == "casual" else "lstm_lm")

    folder = shared("world", build)
    return World(folder / "data", folder / "{domain}" / "checkpoint_last.pt")


@pytest.fixture(scope="session")
def fit_folder(shared: Shared) -> Path:
    """What the real `dlsm fit` made of raw prose in two styles. Its standard error is in ../stderr."""

    def build(folder: Path) -> None:
        corpus = toy_styles.write_corpus(folder / "corpus")
        toy_styles.write_lines(corpus / "test.formal-casual.ref0", toy_styles.sentences("casual", 12, 30))
        flags = "--train-flags=--embed-dim 32 --hidden-dim 48 --batch-size 32 --lr 0.02"
        command = "dlsm fit corpus --updates 100 --prior-updates 40 --out", ["Zoë's model", flags]
        result = run(*command, cwd=folder, before=probes.fork_trainers)
        assert result.ok().out == ""
        (folder / "stderr").write_text(result.err, encoding="utf-8")

    return shared("fit", build) / "Zoë's model"


@pytest.fixture(scope="session")
def model_folder(shared: Shared, fit_folder: Path) -> Path:
    """That model as someone else gets it: moved, and without its work folder."""

    def build(folder: Path) -> None:
        shutil.copytree(fit_folder, folder, dirs_exist_ok=True)

    return shared("moved", build)


@pytest.fixture(scope="session")
def llm_folder(shared: Shared) -> Path:
    """An `llm` model of a house style, fitted through a scripted server that is gone."""

    def build(folder: Path) -> None:
        from fairseq_dlsm import fit

        with scripted_chat.Server() as server:
            corpus = {domain: scripted_chat.sentences(domain) for domain in "ab"}
            fit(corpus, folder / "model", endpoint=server.url, base="some/model")

    return shared("llm", build) / "model"


@pytest.fixture(scope="session")
def hub(shared: Shared) -> Path:
    """A folder of tiny random Hugging Face models, one for each family."""
    return shared("hub", tiny_pretrained.write_all)

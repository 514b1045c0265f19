"""Let the language modelling task read one side of `fairseq-preprocess -s a -t b --joined-dictionary`, as DATA/a."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairseq.data import Dictionary
from fairseq.distributed import utils as distributed_utils
from fairseq.tasks.language_modeling import LanguageModelingTask

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.tasks.data.folder import DataFolder
from fairseq_dlsm.tasks.fixes.patching import around


def _sides(path: Path) -> list[str]:
    """The languages of a folder that has a dictionary for each, and so none that a language model would find."""
    return [] if (path / "dict.txt").exists() else sorted(file.name[5:-4] for file in path.glob("dict.*.txt"))


def _choose_side(cfg: Any) -> None:
    """Turn DATA/a into DATA, and a subset such as `train` into `train.a-b.a`."""
    path = Path(cfg.task.data)
    if sides := _sides(path):
        raise UserError(f"{path} holds {' and '.join(sides)}; name the language model's own, as in {path / sides[0]}")
    if path.exists() or not (sides := _sides(path.parent)):
        return
    if path.name not in sides:
        raise UserError(f"{path.parent} has no domain {path.name!r}; choose from {', '.join(sides)}")
    cfg.task.data, folder = str(path.parent), DataFolder(str(path.parent))
    for flag in ("train_subset", "valid_subset", "gen_subset"):
        found = [(folder.prefix(split, path.name) or Path(split)).name for split in cfg.dataset[flag].split(",")]
        cfg.dataset[flag] = ",".join(found)


def _call_main(original: Callable[..., None], cfg: Any, *args: Any, **kwargs: Any) -> None:
    if getattr(cfg.task, "_name", None) == "language_modeling" and cfg.task.data:
        _choose_side(cfg)
    original(cfg, *args, **kwargs)


def _setup_dictionary(original: Callable[..., Any], args: Any, **kwargs: Any) -> Any:
    if args.data and _sides(Path(args.data)) and (joint := DataFolder(args.data).dictionary()):
        return (Dictionary.load(str(joint[1])),) * 2
    return original(args, **kwargs)


def mend() -> None:
    around(distributed_utils, "call_main", _call_main)
    around(LanguageModelingTask, "setup_dictionary", _setup_dictionary)

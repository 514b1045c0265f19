"""The kinds of model, and how each is opened, decoded and exported. No other code that rewrites branches on it."""

import importlib
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_dlsm.backbones.chat.bases import Serving
from fairseq_dlsm.backbones.devices import choose_device, naming_device_faults
from fairseq_dlsm.errors import UserError
from fairseq_dlsm.rewriting.description import DESCRIPTION, read_description
from fairseq_dlsm.rewriting.rewriter import Rewriter


class Kind(NamedTuple):
    """`module` is imported only when a model of the kind is used. It has these functions:

    - `open_folder(folder, device)` gives the `Rewriter` of a model folder.
    - `open_without_network(folder)` gives one that can only find sentences in the wrong style, and opens quickly.

    A kind that fairseq trains or decodes has these too:

    - `around_generator(generator, state, parts)` gives the `Rewriter` around a network that fairseq has loaded.
    - `open_checkpoint(checkpoint, folder, device)` gives that of a checkpoint which is being exported to `folder`.
    - `export_sources(state, folder)` copies the pretrained models that it needs there, and lists them.
    """

    module: str
    architectures: tuple[str, ...] = ()
    """The values of fairseq's `--arch` that are of this kind. One that no kind lists is light."""
    guided_by_priors: bool = False
    """Whether its search above strength 0 needs the priors, and can run without the checks' `Rewriter`."""
    served: bool = False
    """Whether its network lies outside the folder. Then `open_folder` takes a `Serving` too, and chooses its device."""

    @property
    def code(self) -> Any:
        return importlib.import_module(f"fairseq_dlsm.rewriting.{self.module}")


KINDS = {
    "light": Kind("light.loading", guided_by_priors=True),
    "pretrained": Kind("seq2seq.loading", ("dlsm_pretrained",)),
    "llm": Kind("llm.loading", ("dlsm_llm",), served=True),
}
"""By the `kind` that `model.json` states."""


def kind_of(architecture: str) -> str:
    """The kind of a network that fairseq built."""
    return next((name for name, kind in KINDS.items() if architecture in kind.architectures), "light")


def open_folder(
    folder: Path, device: str | None, network: bool = True, serving: Serving | None = None
) -> tuple[Rewriter, dict[str, Any]]:
    """The folder's rewriter, with the defaults that its `model.json` states, and that description."""
    description = read_description(folder)
    if not isinstance(kind := description["kind"], str) or kind not in KINDS:
        raise UserError(f"{folder} holds a model of the unknown kind {kind!r:.40}; upgrade fairseq_dlsm")
    code, serving = KINDS[kind].code, serving or Serving()
    if any(serving) and not KINDS[kind].served:
        raise UserError(f"--endpoint and --base are for an llm model, and {folder} holds a {kind} one; drop them")
    with naming_device_faults():
        if not network:
            rewriter = code.open_without_network(folder)
        elif KINDS[kind].served:
            rewriter = code.open_folder(folder, device, serving)
        else:
            rewriter = code.open_folder(folder, choose_device(device))
    try:
        return rewriter.with_settings(description), description
    except UserError as error:
        raise UserError(f"{folder / DESCRIPTION}: {str(error).removeprefix('--')}") from None

"""One message for the many ways in which a model's files can fail to fit together."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fairseq_dlsm.backbones.devices import naming_device_faults
from fairseq_dlsm.errors import UserError


@contextmanager
def fitting_together(folder: Path) -> Iterator[None]:
    """Build a model from the files of `folder` in the block."""
    try:
        with naming_device_faults():
            yield
    except (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"the model in {folder} is damaged: its parts do not fit together; copy it again") from error

"""The one way in which a stored format grows: a list of steps, each from one version to the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fairseq_dlsm.errors import UserError

Record = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A stored record with its version under the key `format`.

    To change a format, append a step to `upgrades`. The first step turns version 1 into version 2, and so on.
    """

    upgrades: tuple[Callable[[Record], Record], ...] = ()

    @property
    def version(self) -> int:
        """The version that is written today."""
        return len(self.upgrades) + 1

    def stamp(self, record: Mapping[str, Any]) -> Record:
        """`record` as it is to be stored."""
        return {"format": self.version, **record}

    def upgrade(self, stored: Mapping[str, Any], name: object) -> Record:
        """A copy of `stored` in today's version. Errors call it by `name`, such as its path."""
        version = stored.get("format") if isinstance(stored, Mapping) else None
        if type(version) is not int or version < 1:
            raise UserError(f"{name} is damaged: it does not state its format; copy it again, or make it anew")
        if version > self.version:
            raise UserError(f"{name} has the newer format {version}; upgrade fairseq_dlsm")
        record = dict(stored)
        for step in self.upgrades[version - 1 :]:
            try:
                record = step(record)
            except KeyError as error:
                raise UserError(f"{name} is damaged: it lacks {error}; copy it again, or make it anew") from None
        return {**record, "format": self.version}

"""What a metric is: a function from one direction's sentences to a row of statistics for each.

A score is computed from the sums of those rows, so directions can be pooled and sentences resampled without rescoring.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np

from fairseq_dlsm.evaluation.judges import Judges

if TYPE_CHECKING:
    from fairseq_dlsm.evaluation.panel import Panel

Statistics = dict[str, np.ndarray]
"""For one direction: by column of the table, an array with one row for each sentence."""
Need = Literal["sources", "references", "judges", "panel"]
"""The fields of a `Sample` that may be empty."""


@dataclass
class Sample:
    """One system's outputs in one direction, and all that they can be held against."""

    outputs: Sequence[str]
    target: str
    sources: Sequence[str] = ()
    references: Sequence[Sequence[str]] = ()
    """Each set of references has a line for each output."""
    tokenizer: str = "none"
    judges: Judges | None = None
    """The classifier and language models that were trained on the corpus."""
    panel: "Panel | None" = None
    """The pretrained judges."""
    _measured: Statistics = field(default_factory=dict, init=False, repr=False)

    def rows(self, name: str) -> np.ndarray:
        """(N, K): the statistics of a metric, computed once. A single number a sentence gains a column of ones."""
        if name not in self._measured:
            entry = REGISTRY[name]
            assert isinstance(entry, Metric), f"{name} has no statistics of its own"
            values = np.asarray(entry.measure(self))
            self._measured[name] = values if values.ndim == 2 else np.column_stack([values, np.ones(len(values))])
        return self._measured[name]


Measure = Callable[[Sample], np.ndarray | Sequence[float]]
MeasureT = TypeVar("MeasureT", bound=Measure)
CombineT = TypeVar("CombineT", bound=Callable[..., float])


@dataclass(frozen=True)
class Metric:
    """A metric of sentences. `metric` explains the fields."""

    measure: Measure
    total: Callable[[np.ndarray], float]
    needs: frozenset[Need]
    heading: str
    by_domain: bool
    default: bool


@dataclass(frozen=True)
class Combination:
    """A metric of other metrics' scores. `combined` explains the fields."""

    combine: Callable[..., float]
    parts: tuple[str, ...]
    optional: tuple[str, ...]
    needs: frozenset[Need]
    heading: str
    by_domain = False
    default = True


REGISTRY: dict[str, Metric | Combination] = {}
"""In the order of the table's columns."""


def percent(sums: np.ndarray) -> float:
    """The mean of a number from 0 to 1, in percent."""
    return 100 * sums[0] / sums[1]


def metric(
    name: str,
    *needs: Need,
    total: Callable[[np.ndarray], float] = percent,
    heading: str | None = None,
    by_domain: bool = False,
    default: bool = True,
) -> Callable[[MeasureT], MeasureT]:
    """Register a function that gives a number, or a row of counts, for each sentence of a `Sample`.

    Args:
        needs: the metric is left out where one of these fields of the sample is empty.
        total: the score, from the rows' sum.
        heading: the column's title, if it is not `name`.
        by_domain: keep a column `<name>_<domain>` for each target domain, and do not pool them.
        default: compute it when no metrics are named.
    """

    def register(measure: MeasureT) -> MeasureT:
        REGISTRY[name] = Metric(measure, total, frozenset(needs), heading or name, by_domain, default)
        return measure

    return register


def combined(name: str, *parts: str, optional: Iterable[str] = ()) -> Callable[[CombineT], CombineT]:
    """Register a function that takes the scores of `parts`, and of the `optional` ones that there are, by name."""

    def register(combine: CombineT) -> CombineT:
        needs = frozenset(need for part in parts for need in REGISTRY[part].needs)
        REGISTRY[name] = Combination(combine, parts, tuple(optional), needs, name)
        return combine

    return register


def description(name: str) -> str:
    """The first line of the docstring of a metric's function."""
    entry = REGISTRY[name]
    return ((entry.measure if isinstance(entry, Metric) else entry.combine).__doc__ or "").strip().partition("\n")[0]


def needing(need: Need) -> frozenset[str]:
    """The names of the metrics that cannot do without `need`."""
    return frozenset(name for name, entry in REGISTRY.items() if need in entry.needs)


def name_of(column: str) -> str:
    """The metric that fills a column."""
    if column in REGISTRY:
        return column
    return next((name for name, entry in REGISTRY.items() if entry.by_domain and column.startswith(f"{name}_")), column)


def in_order(columns: Iterable[str]) -> list[str]:
    """The distinct columns, as a table lists them."""
    places = {name: place for place, name in enumerate(REGISTRY)}
    return sorted(set(columns), key=lambda column: (places.get(name_of(column), len(places)), column))


def measure(sample: Sample, metrics: Collection[str]) -> Statistics:
    """The statistics that those `metrics` are made of, as far as the sample allows."""
    wanted = set(metrics)
    for name in metrics:
        if isinstance(entry := REGISTRY.get(name), Combination):
            wanted.update(entry.parts, entry.optional)
    return {
        f"{name}_{sample.target}" if entry.by_domain else name: sample.rows(name)
        for name, entry in REGISTRY.items()
        if name in wanted and isinstance(entry, Metric) and all(getattr(sample, need) for need in entry.needs)
    }

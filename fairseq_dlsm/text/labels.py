"""Turn a table's labels into domains. A label that is more likely a slip than a domain is skipped, with a warning."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from fairseq_dlsm.errors import UserError
from fairseq_dlsm.text.domains import MAX_DOMAINS, is_domain_name, name_for_label, plain_label
from fairseq_dlsm.text.rows import Row, fold, listed, one_line, split_of

logger = logging.getLogger(__name__)

FEWEST_ROWS = 10
"""A label with fewer rows is a stray one if the other labels are much more common."""
_MISSING = {"nan", "null", "<na>", "n/a", "#n/a", "#value!", "#ref!", "#name?", "#div/0!", "#num!", "\\n", "-", "?"}
"""What programs and people write in a cell that has no value. `NA` and `none` may well be real labels."""


@dataclass
class _Group:
    """The rows whose labels would name one domain, as `Formal` and `formal` do."""

    rows: list[Row] = field(default_factory=list)
    labels: Counter[str] = field(default_factory=Counter)

    @property
    def label(self) -> str:
        return self.labels.most_common(1)[0][0]


def group_by_label(
    rows: list[Row], name: str, text: int, label: int, split: int | None, only_domains: Sequence[str] = ()
) -> dict[tuple[str, str], list[str]]:
    """The texts of each (split, domain) in the table `name`. `text`, `label` and `split` are columns."""
    groups: dict[str, _Group] = {}
    incomplete = []
    for row in rows:
        written = row.cells[label].strip()
        if not row.cells[text].strip() or not written:
            incomplete.append(row.line)
            continue
        group = groups.setdefault(_key(written), _Group())
        group.rows.append(row)
        group.labels[written] += 1
    if incomplete:
        logger.warning("%s: skipped %d rows without text or label, from line %d", name, len(incomplete), incomplete[0])
    if not groups:
        raise UserError(f"{name} has no row with both a text and a label; check --text-column and --label-column")
    kept = _chosen(groups, only_domains, name) if only_domains else _without_strays(list(groups.values()), name)
    if len(kept) > MAX_DOMAINS:
        line = kept[MAX_DOMAINS].rows[0].line
        raise UserError(f"{name}, line {line}: over {MAX_DOMAINS} labels, the limit; check --label-column")
    texts: dict[tuple[str, str], list[str]] = {}
    for group in kept:
        domain = _domain(group, label, name)
        if group.label == "NA" and len(kept) > 2 and not only_domains:
            raise UserError(
                f"{name}, line {group.rows[0].line}: the label NA may mean that there is none; "
                f"give --only-domains those to train on, of {listed(each.label for each in kept)}"
            )
        for line, cells in group.rows:
            part = "train" if split is None else split_of(cells[split], f"{name}, line {line}")
            texts.setdefault((part, domain), []).append(one_line(cells[text]))
    return texts


def _key(label: str) -> str:
    return (label if label.casefold() in _MISSING else name_for_label(label) or label).casefold()


def _chosen(groups: dict[str, _Group], domains: Sequence[str], name: str) -> list[_Group]:
    for domain in domains:
        if _key(domain) not in groups:
            labels = listed(group.label for group in groups.values())
            raise UserError(f"{name} has no label {domain!r}; give --only-domains some of {labels}")
    return [group for key, group in groups.items() if key in map(_key, domains)]


def _without_strays(groups: list[_Group], name: str) -> list[_Group]:
    """Leave out what a row of totals, a missing value or a misspelling would add to the domains."""
    valued = [group for group in groups if group.label.casefold() not in _MISSING]
    largest, second, *_ = *sorted((len(group.rows) for group in valued), reverse=True), 0, 0

    def is_stray(group: _Group) -> bool:
        count = len(group.rows)
        if group.label.casefold() in _MISSING and len(valued) > 1:
            return True
        return (count < FEWEST_ROWS and 10 * count <= largest) or (count == 1 and second >= 3)

    kept, strays = [group for group in groups if not is_stray(group)], list(filter(is_stray, groups))
    if strays and (len(kept) < 2 or len(strays) > MAX_DOMAINS):
        sizes = ", ".join(f"{g.label[:30]!r} {len(g.rows)} (from line {g.rows[0].line})" for g in [*kept, *strays][:6])
        raise UserError(
            f"{name}: too few rows have some of its labels: {sizes}; "
            "check --label-column, or name the labels to train on with --only-domains"
        )
    for group in strays:
        lines = ", ".join(str(row.line) for row in group.rows[:FEWEST_ROWS])
        lines += f" and {len(group.rows) - FEWEST_ROWS} more" if len(group.rows) > FEWEST_ROWS else ""
        logger.warning(
            "%s, line %s: skipped the stray label %r; mend it, or name it in --only-domains if it is a domain",
            *(name, lines, group.label[:50]),
        )
    return kept


def _domain(group: _Group, column: int, name: str) -> str:
    """The domain's name, spelt as its label mostly is."""
    first, *others = group.labels
    if not is_domain_name(name_for_label(first)):
        raise UserError(
            f"{name}, line {group.rows[0].line}: the label {first[:50]!r} cannot name a domain; "
            "use a short word, or choose another column with --label-column"
        )
    for other in others:
        if len(set(fold(map(plain_label, (first, other))))) > 1:
            line = next(row.line for row in group.rows if row.cells[column].strip() == other)
            raise UserError(
                f"{name}, line {line}: the labels {first[:50]!r} and {other[:50]!r} would both be the domain "
                f"{name_for_label(other)}; spell them alike, or tell them apart by letters or digits"
            )
    return Counter(map(name_for_label, group.labels.elements())).most_common(1)[0][0]

"""The section on who and what was analysed, and who and what was left out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from neurogsp.analysis.results import CohortTable, CovariateRow, Spread
from neurogsp.readers import Dataset, Description
from neurogsp.readers.dataset import Exclusion
from neurogsp.report.document import Block, Cell, Section, Table, table
from neurogsp.report.source import Source
from neurogsp.report.words import ABSENT, class_sizes, counted, listed, p_value, sentences

TESTS = {"welch-t": "Welch's t", "welch-anova": "Welch's ANOVA", "chi-square": "chi-square"}
QUALITY_CAVEAT = (
    "Quality control ran once on the whole cohort, before any split. It never saw the diagnoses."
)


def data_section(source: Source, counts: Mapping[str, int]) -> Section:
    characteristics = source.cohort_table(list(counts))
    blocks: list[Block | None] = [_characteristics(characteristics) if characteristics else None]
    if source.dataset is None:
        blocks.append(f"The cohort had {class_sizes(counts)}. Its exclusions are not at hand.")
    else:
        description = source.dataset.description
        blocks += [
            _account(source.dataset, counts),
            _excluded("Ignored columns", description.ignored_columns),
        ]
        if source.names_subjects:
            blocks += [*description.notes, _excluded("Excluded subjects", left_out(description))]
        blocks.append(_excluded("Excluded features", description.excluded_features))
    return Section("Cohort and exclusions", blocks)


def left_out(description: Description) -> list[Exclusion]:
    return [*description.excluded_subjects, *description.unmatched_subjects]


def exclusions_sentence(description: Description) -> str:
    subjects, features = len(left_out(description)), len(description.excluded_features)
    if not subjects and not features:
        return "No subject or feature was excluded."
    return f"{counted(subjects, 'subject')} and {counted(features, 'feature')} were excluded."


def _account(dataset: Dataset, counts: Mapping[str, int]) -> str:
    cohort, description = dataset.cohort, dataset.description
    missing = sum(int(np.isnan(row).sum()) for row in cohort.X)
    unused = {name: size for name, size in cohort.counts.items() if name not in counts}
    space = dataset.space
    return sentences(
        _roles(description),
        exclusions_sentence(description),
        f"The classes not asked for ({class_sizes(unused)}) took no part." if unused else None,
        QUALITY_CAVEAT if description.quality else None,
        f"{missing:,} of the dataset's {cohort.X.size:,} values are missing."
        if missing
        else "No feature value is missing.",
        space and f"The features are voxels of {listed(space.maps)}, on a grid of {space.grid}.",
    )


def _characteristics(cohort: CohortTable) -> Table:
    sizes = list(cohort.counts.values())
    rows: list[Sequence[Cell]] = [["Subjects", *sizes, sum(sizes), "", ""]]
    for covariate in cohort.covariates:
        rows += _covariate_rows(covariate, list(cohort.counts))
    notes = [f"{c.name}: {c.note}" for c in cohort.covariates if c.note]
    notes += [f"{c.name} is unknown for {c.missing:,}." for c in cohort.covariates if c.missing]
    header = ["Characteristic", *cohort.counts, "All", "p", "Test"]
    if not cohort.covariates:
        header, rows = header[:-2], [rows[0][:-2]]
    return Table("Cohort", header, rows, sentences(*notes), shown=50)


def _covariate_rows(row: CovariateRow, classes: Sequence[str]) -> Iterator[Sequence[Cell]]:
    test = [p_value(row.p_value), TESTS[row.test]]
    if row.spread is not None:
        spreads = [*(row.spread.get(name) for name in classes), row.total]
        yield [f"{row.name}, mean (SD)", *map(_mean_and_sd, spreads), *test]
    totals = _class_totals(row)
    for level, sizes in (row.levels or {}).items():
        parts = [(sizes.get(name, 0), totals[name]) for name in classes]
        parts.append((sum(sizes.values()), totals.total()))
        cells = [f"{size} ({size / whole:.0%})" if whole else ABSENT for size, whole in parts]
        yield [f"{row.name}: {level}", *cells, *test]
        test = ["", ""]


def _class_totals(row: CovariateRow) -> Counter[str]:
    return sum(map(Counter, (row.levels or {}).values()), Counter[str]())


def imbalance(row: CovariateRow) -> str:
    """The widest gap between two classes, in words."""
    if row.spread:
        means = sorted((s.mean, name) for name, s in row.spread.items() if s.mean is not None)
        (low, lowest), (high, highest) = means[0], means[-1]
        return f"the mean is {high:.3g} in {highest} and {low:.3g} in {lowest}"
    totals = +_class_totals(row)
    gaps = []
    for level, sizes in (row.levels or {}).items():
        shares = sorted((sizes.get(name, 0) / total, name) for name, total in totals.items())
        (low, lowest), (high, highest) = shares[0], shares[-1]
        verb = "are from" if row.name == "site" else "are"
        text = f"{high:.0%} of {highest} but {low:.0%} of {lowest} {verb} {level}"
        gaps.append((round(high - low, 6), high, text))
    return max(gaps)[2]


def _mean_and_sd(spread: Spread | None) -> str:
    if spread is None or spread.mean is None or spread.sd is None:
        return ABSENT
    digits = 1 if spread.sd >= 1 else 3
    return f"{spread.mean:,.{digits}f} ({spread.sd:,.{digits}f})"


def _roles(description: Description) -> str:
    uses = {"subject": "id", "label": "diagnosis", "keep_together": "kept together"}
    columns = listed(
        name if name == uses.get(role, role) else f"{name} ({uses.get(role, role)})"
        for name, role in description.roles.items()
        if role != "ignored"
    )
    return columns and f"Read, but not as features: {columns}."


def _excluded(title: str, exclusions: Sequence[Exclusion]) -> Table | None:
    return table(title, ["Name", "Reason"], ([e.name, e.reason] for e in exclusions), shown=60)

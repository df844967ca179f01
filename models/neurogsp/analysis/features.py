"""Paper 2's feature analysis of a whole cohort. It describes; nothing in it predicts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neurogsp.analysis.cohort_table import cohort_table
from neurogsp.analysis.moments import Moments
from neurogsp.analysis.null import Null, Progress, null_of
from neurogsp.analysis.options import FeatureOptions
from neurogsp.analysis.results import (
    Agreement,
    Box,
    BoxPlot,
    CohortTable,
    Discoveries,
    FeatureAnalysis,
    FeatureStatistics,
)
from neurogsp.analysis.table import FeatureTable, contrasts
from neurogsp.analysis.univariate import NORMALITY_LEVEL
from neurogsp.arrays import Floats
from neurogsp.cohort import Cohort
from neurogsp.errors import InputError, quoted
from neurogsp.training import check_class_count
from neurogsp.validation.schemes import groups_per_class
from neurogsp.validation.shuffles import shuffled_labels

SMALLEST_CLASS = 3
_BOX_PLOTS = 9


class Analysis(NamedTuple):
    result: FeatureAnalysis
    table: FeatureTable
    """All features, where the result lists the strongest."""


def check_analysis(cohort: Cohort) -> None:
    check_class_count(cohort)
    for name, count in zip(cohort.classes, groups_per_class(cohort), strict=True):
        if count < SMALLEST_CLASS:
            raise InputError(
                f"Class {name!r} has {count} unrelated subjects, and the tests need "
                f"{SMALLEST_CLASS}. Add some, or leave it out with `classes`."
            )


def analyse_features(
    cohort: Cohort,
    options: FeatureOptions | None = None,
    seed: int = 0,
    progress: Progress = lambda _: None,
) -> Analysis:
    """`progress` is called with the share of the shuffles that is done; it may raise to stop."""
    options = options or FeatureOptions()
    check_analysis(cohort)
    units = tested_units(cohort)
    labels = shuffled_labels(units, seed, range(options.permutations))
    return conclude(cohort, null_of(units.X, labels, len(cohort.classes), progress), options, seed)


def tested_units(cohort: Cohort) -> Cohort:
    """Repeat scans, and relatives of one diagnosis, as their mean: they are no further subjects."""
    if cohort.groups is None:
        return cohort
    cells = cohort.groups * len(cohort.classes) + cohort.y
    _, first, sizes = np.unique(cells, return_index=True, return_counts=True)
    if len(first) == len(cells):
        return cohort
    units = cohort.take(first)
    for i in np.flatnonzero(sizes > 1):
        units.X[i] = Moments.of(cohort.X[cells == cells[first[i]]]).mean
    return units


def conclude(
    cohort: Cohort,
    null: Null,
    options: FeatureOptions,
    seed: int,
    progress: Progress = lambda _: None,
) -> Analysis:
    """The rest of the analysis, once the shuffles are done."""
    units = tested_units(cohort)
    table, covariates = FeatureTable.of(units, null, progress), cohort_table(cohort)
    discoveries, site = _discoveries(table, options.alpha), cohort.context.site
    within_site = site is not None and len(np.unique(site)) > 1
    tested = table.ranking[: discoveries.tested]
    result = FeatureAnalysis(
        classes=list(cohort.classes),
        n_subjects=len(cohort.y),
        n_units=len(units.y),
        n_features=len(cohort.features),
        seed=seed,
        alpha=options.alpha,
        permutations=options.permutations,
        shuffled_within_site=within_site,
        cohort_table=covariates,
        contrasts=contrasts(cohort.classes),
        discoveries=discoveries,
        agreement=_agreement(table, "p_value", "sam_p", options),
        agreement_corrected=_agreement(table, "p_max_statistic", "sam_p_max_statistic", options),
        box_plots=[_box_plot(units, j) for j in tested[:_BOX_PLOTS]],
        notes=list(_notes(cohort, covariates, discoveries, options, within_site)),
        features=[_statistics(table, row) for row in table.rows(options.top)],
    )
    return Analysis(result, table)


def _statistics(table: FeatureTable, row: tuple[object, ...]) -> FeatureStatistics:
    t_scores = dict(zip(table.t_scores, row[len(table.columns) :], strict=True))
    fields = dict(zip(table.columns, row, strict=False))
    return FeatureStatistics.model_validate(fields | {"t_scores": t_scores})


def _discoveries(table: FeatureTable, alpha: float) -> Discoveries:
    def count(column: str) -> int:
        return int(np.count_nonzero(table.columns[column] <= alpha))

    tested = ~np.isnan(table.columns["p_value"])
    return Discoveries(
        tested=tested.sum(),
        normal=np.sum(table.columns["shapiro_p"][tested] >= NORMALITY_LEVEL),
        uncorrected=count("p_value"),
        expected_by_chance=alpha * tested.sum(),
        fdr=count("p_fdr"),
        max_statistic=count("p_max_statistic"),
        sam=count("sam_p"),
        sam_max_statistic=count("sam_p_max_statistic"),
    )


def _agreement(table: FeatureTable, first: str, second: str, options: FeatureOptions) -> Agreement:
    names, p, sam_p = (table.columns[name][table.ranking] for name in ("name", first, second))
    parametric, sam = p <= options.alpha, sam_p <= options.alpha
    only_sam = np.flatnonzero(sam & ~parametric)
    return Agreement(
        both=names[parametric & sam][: options.top].tolist(),
        parametric_only=names[parametric & ~sam][: options.top].tolist(),
        sam_only=names[
            only_sam[np.argsort(sam_p[only_sam], kind="stable")][: options.top]
        ].tolist(),
        n_both=np.sum(parametric & sam),
    )


def _box_plot(cohort: Cohort, column: int) -> BoxPlot:
    values = cohort.X[:, column].astype(np.float64)
    known = ~np.isnan(values)
    boxes = {name: _box(values[known & (cohort.y == c)]) for c, name in enumerate(cohort.classes)}
    return BoxPlot(feature=cohort.features[column], boxes=boxes)


def _box(values: Floats) -> Box:
    q1, median, q3 = np.percentile(values, [25, 50, 75])
    inside = (values >= q1 - 1.5 * (q3 - q1)) & (values <= q3 + 1.5 * (q3 - q1))
    return Box(
        n=len(values),
        low=min(values[inside].min(), q1),
        q1=q1,
        median=median,
        q3=q3,
        high=max(values[inside].max(), q3),
        outliers=np.sort(values[~inside]).tolist(),
    )


def _notes(
    cohort: Cohort, table: CohortTable, found: Discoveries, options: FeatureOptions, by_site: bool
) -> Iterator[str]:
    rows = table.covariates
    if differing := [r.name for r in rows if r.p_value is not None and r.p_value <= options.alpha]:
        yield (
            f"The classes also differ in {quoted(differing)}. "
            "A feature may differ for that reason and not because of the diagnosis."
        )
    if by_site:
        yield (
            "Labels were shuffled within site, so the max-statistic p-values allow for site. "
            "The uncorrected and FDR p-values do not."
        )
    if cohort.groups is not None and len(np.unique(cohort.groups)) < len(cohort.y):
        yield (
            "Some rows are relatives or repeat scans. Those of one diagnosis were tested as their "
            "mean, and groups were shuffled whole."
        )
    if untested := len(cohort.features) - found.tested:
        yield (
            f"Features without a test: {untested:,}. "
            "They are constant, or have fewer than two values in a class."
        )
    if 1 / (options.permutations + 1) > options.alpha:
        yield (
            f"With {options.permutations} shuffles no max-statistic p-value can reach "
            f"{options.alpha:g}. Ask for more `permutations`."
        )
    if found.sam > 2 * max(found.uncorrected, found.expected_by_chance):
        yield (
            "SAM's test of proportions passes many features here. Its standard error shrinks with "
            "the number of features, not of subjects, so go by SAM's max-statistic p-values."
        )
    if len(cohort.classes) > 2:
        yield "SAM's worst-case accuracy is not given: the bound holds for two classes only."

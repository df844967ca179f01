"""Paper 2's Table 1: who is in each class, and whether the classes differ in anything else."""

import numpy as np

from neurogsp.analysis.moments import Moments
from neurogsp.analysis.results import CohortTable, CovariateRow, Spread
from neurogsp.arrays import Floats, Strings
from neurogsp.cohort import Cohort

_SMALLEST_EXPECTED_COUNT = 5


def cohort_table(cohort: Cohort) -> CohortTable:
    columns = list(cohort.context.covariates.items())
    if cohort.context.site is not None:
        columns.append(("site", cohort.context.site))
    return CohortTable(counts=cohort.counts, covariates=[_row(cohort, *pair) for pair in columns])


def _row(cohort: Cohort, name: str, values: Floats | Strings) -> CovariateRow:
    if values.dtype.kind == "U":
        return _category_row(cohort, name, values.astype(str))
    numbers = values.astype(np.float64)
    if len(np.unique(numbers[~np.isnan(numbers)])) > 2:
        return _number_row(cohort, name, numbers)
    # Such as sex, coded 1 and 2.
    return _category_row(cohort, name, np.array(["" if v != v else f"{v:g}" for v in numbers]))


def _number_row(cohort: Cohort, name: str, values: Floats) -> CovariateRow:
    from scipy import stats

    known = ~np.isnan(values)
    samples = [values[known & (cohort.y == c)] for c in range(len(cohort.classes))]
    outcome, two = None, len(samples) == 2
    enough = len(samples) > 1 and min(map(len, samples)) >= 2
    if enough and sum(np.ptp(s) == 0 for s in samples) < (2 if two else 1):
        moments = Moments.by_class(values[:, None], cohort.y, len(samples))
        summaries = np.stack([moments.mean, np.sqrt(moments.variance), moments.n], axis=1)[..., 0]
        outcome = (
            stats.ttest_ind_from_stats(*summaries[1], *summaries[0], equal_var=False)
            if two
            else stats.f_oneway(*samples, equal_var=False)
        )
    return CovariateRow(
        name=name,
        spread=dict(zip(cohort.classes, map(_spread, samples), strict=True)),
        total=_spread(values[known]),
        missing=int(np.count_nonzero(~known)),
        test="welch-t" if two else "welch-anova",
        statistic=outcome and float(outcome.statistic),
        p_value=outcome and float(outcome.pvalue),
        note=None if outcome else "A class has too few different values for a test.",
    )


def _spread(values: Floats) -> Spread:
    n = len(values)
    return Spread(n=n, mean=values.mean() if n else None, sd=values.std(ddof=1) if n > 1 else None)


def _category_row(cohort: Cohort, name: str, values: Strings) -> CovariateRow:
    from scipy import stats

    known = values != ""
    levels, level_of_row = np.unique(values[known], return_inverse=True)
    table = np.zeros((len(levels), len(cohort.classes)), np.int64)
    np.add.at(table, (level_of_row, cohort.y[known]), 1)
    tested, outcome = table[:, table.any(axis=0)], None
    note: str | None = "With one level or one class there is nothing to test."
    if min(tested.shape) >= 2:
        outcome = stats.chi2_contingency(tested, correction=False)
        sparse = outcome.expected_freq.min() < _SMALLEST_EXPECTED_COUNT
        note = "An expected count is under five, so the p-value is rough." if sparse else None
    return CovariateRow(
        name=name,
        levels={
            level: dict(zip(cohort.classes, counts, strict=True))
            for level, counts in zip(levels.tolist(), table.tolist(), strict=True)
        },
        missing=int(np.count_nonzero(~known)),
        test="chi-square",
        statistic=outcome and float(outcome.statistic),
        p_value=outcome and float(outcome.pvalue),
        note=note,
    )

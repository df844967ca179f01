"""Every figure of every feature under the true labels, as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np

from neurogsp.analysis.moments import Moments
from neurogsp.analysis.null import Null, Progress, column_blocks
from neurogsp.analysis.results import Contrast
from neurogsp.analysis.sam import SingleFeatureSvms, proportion_test
from neurogsp.analysis.univariate import UnivariateTests
from neurogsp.arrays import Arrays, Bools, Floats, Ints
from neurogsp.cohort import Cohort
from neurogsp.validation.bounds import concentration_bound

_EXACT_UP_TO = 8
"""Subjects in the smaller class. This is SciPy's rule for the exact Mann-Whitney distribution."""


@dataclass(frozen=True)
class FeatureTable:
    """Arrays are in the cohort's order of features, with NaN for a figure that is undefined."""

    columns: Arrays
    """By the names of `FeatureStatistics`' fields."""
    t_scores: dict[str, Floats]
    """By the name of the contrast."""
    ranking: Ints
    """Strongest first."""

    @classmethod
    def of(cls, cohort: Cohort, null: Null, progress: Progress) -> Self:
        from scipy.stats import false_discovery_control

        n_classes = len(cohort.classes)
        blocks = []
        for start, X in column_blocks(cohort.X):
            progress(start / len(cohort.features))
            blocks.append(_measure(X, cohort.y, n_classes))
        found = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        t_scores, asymptotic_p = found.pop("t_scores"), found.pop("asymptotic_p")
        p, strength, accuracy = found["p_value"], found.pop("strength"), found.pop("sam_accuracy")
        tested, fdr = ~np.isnan(p), p.copy()
        if tested.any():
            fdr[tested] = false_discovery_control(p[tested])
        worst_case = accuracy - _sam_penalty(cohort)
        z, sam_p = proportion_test(worst_case if n_classes == 2 else accuracy)
        columns = {
            "name": np.array(cohort.features, dtype=object),
            **found,
            "p_fdr": fdr,
            "p_max_statistic": null.corrected_p(asymptotic_p),
            "sam_accuracy": accuracy,
            "sam_worst_case": worst_case,
            "sam_z": z,
            "sam_p": sam_p,
            "sam_p_max_statistic": null.corrected_sam_p(strength),
        }
        names = [contrast.name for contrast in contrasts(cohort.classes)]
        ranking = np.lexsort((-np.abs(found["effect_size"]), p))
        return cls(columns, dict(zip(names, t_scores.T, strict=True)), ranking)

    def rows(self, top: int | None = None) -> Iterator[tuple[Any, ...]]:
        """Strongest first: the columns, then the T-scores, with None for NaN."""
        ranked = (array[self.ranking[:top]] for array in self._arrays())
        return zip(*(np.where(a != a, np.array(None), a).tolist() for a in ranked), strict=True)

    @property
    def header(self) -> list[str]:
        return [*self.columns, *(f"t_score {name}" for name in self.t_scores)]

    def _arrays(self) -> list[Any]:
        return [*self.columns.values(), *self.t_scores.values()]


def contrasts(classes: Sequence[str]) -> list[Contrast]:
    """The later class comes first, so that patients are compared with controls."""
    pairs = combinations(classes, 2)
    return [Contrast(name=f"{b} vs {a}", first=b, second=a) for a, b in pairs]


def _sam_penalty(cohort: Cohort) -> float:
    """Eq. 5 for one dimension and, as in the paper, equal classes. NaN for more than two."""
    counts = list(cohort.counts.values())
    return concentration_bound(2 * min(counts), 1) if len(counts) == 2 else np.nan


def _measure(X: Floats, y: Ints, n_classes: int) -> Arrays:
    tests, svms = UnivariateTests(X, n_classes).settled(y), SingleFeatureSvms(X, n_classes)
    score = tests.scores(y[None])[0][0]
    p = tests.p_values(y[None])[0]
    tested, normal = ~np.isnan(p), tests.normal
    raw, used = (Moments.by_class(values, y, n_classes) for values in (X, tests.tested_values))
    t_scores = [raw.t_score(b, a) for a, b in combinations(range(n_classes), 2)]
    accuracy = np.where(tested, svms.accuracies(y[None])[0], np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):  # Untested features are blanked below.
        describe = _two_classes if n_classes == 2 else _several_classes
        names, measures, statistic, effect = describe(used, normal, score)
    exact = _with_exact_mann_whitney(p, X, y, used, statistic, ~normal) if n_classes == 2 else p
    kind = np.where(tested, normal, 2)
    return {
        "n": raw.n.sum(axis=0),
        "shapiro_p": tests.shapiro_p,
        "test": np.array([*names, None])[kind],
        "statistic": np.where(tested & np.isfinite(statistic), statistic, np.nan),
        "effect_size": np.where(tested & np.isfinite(effect), effect, np.nan),
        "effect_measure": np.array([*measures, None])[kind],
        "p_value": exact,
        "asymptotic_p": p,
        "sam_accuracy": accuracy,
        "strength": svms.strength(accuracy),
        "t_scores": np.stack(t_scores, axis=1),
    }


Description = tuple[tuple[str, str], tuple[str, str], Floats, Floats]
"""Names of the tests and of their effect measures, the rank test's first; statistics; effects."""


def _two_classes(moments: Moments, normal: Bools, _score: Floats) -> Description:
    n, mean = moments.n, moments.mean
    dof = n.sum(axis=0) - 2
    pooled_sd = np.sqrt(np.sum((n - 1) * moments.variance, axis=0) / dof)
    hedges_g = (mean[1] - mean[0]) / pooled_sd * (1 - 3 / (4 * dof - 1))
    u = np.round(2 * n[1] * mean[1] - n[1] * (n[1] + 1)) / 2
    return (
        ("mann-whitney", "welch-t"),
        ("rank-biserial", "hedges-g"),
        np.where(normal, moments.t_score(1, 0), u),
        np.where(normal, hedges_g, 2 * u / n.prod(axis=0) - 1),
    )


def _several_classes(moments: Moments, normal: Bools, score: Floats) -> Description:
    """Epsilon squared is eta squared of the ranks."""
    n, mean = moments.n, moments.mean
    between = np.sum(n * (mean - np.sum(n * mean, axis=0) / n.sum(axis=0)) ** 2, axis=0)
    return (
        ("kruskal-wallis", "welch-anova"),
        ("epsilon-squared", "eta-squared"),
        np.where(normal, score / (len(n) - 1), score),
        between / (between + np.sum((n - 1) * moments.variance, axis=0)),
    )


def _with_exact_mann_whitney(
    p: Floats, X: Floats, y: Ints, moments: Moments, u: Floats, ranked: Bools
) -> Floats:
    """Without ties, the exact p-value depends on the class sizes and U alone."""
    from scipy.stats import mannwhitneyu

    small = np.flatnonzero(ranked & ~np.isnan(p) & (moments.n.min(axis=0) <= _EXACT_UP_TO))
    untied = small[~np.any(np.diff(np.sort(X[:, small], axis=0), axis=0) == 0, axis=0)]
    p, known = p.copy(), {}
    for j in untied:
        if (key := (*moments.n[:, j], u[j])) not in known:
            samples = X[y == 1, j], X[y == 0, j]
            known[key] = mannwhitneyu(*samples, method="exact", nan_policy="omit").pvalue
        p[j] = known[key]
    return p

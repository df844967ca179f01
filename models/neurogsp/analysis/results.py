"""What a feature analysis returns."""

from typing import Literal, TypeAlias

from neurogsp.spec import Record

FeatureTest: TypeAlias = Literal["welch-t", "mann-whitney", "welch-anova", "kruskal-wallis"]
EffectMeasure: TypeAlias = Literal["hedges-g", "rank-biserial", "eta-squared", "epsilon-squared"]


class Spread(Record):
    n: int
    mean: float | None
    sd: float | None


class CovariateRow(Record):
    """One line of the cohort table. A number has `spread`, a category has `levels`."""

    name: str
    spread: dict[str, Spread] | None = None
    """By class."""
    total: Spread | None = None
    levels: dict[str, dict[str, int]] | None = None
    """Subjects by level, then by class."""
    missing: int
    test: Literal["welch-t", "welch-anova", "chi-square"]
    statistic: float | None
    p_value: float | None
    note: str | None = None
    """Why there is no p-value, or why it is rough."""


class CohortTable(Record):
    counts: dict[str, int]
    covariates: list[CovariateRow]
    """The site, where it is known, comes last."""


class Contrast(Record):
    """A pair of classes. Signed figures are positive where `first` is the higher."""

    name: str
    first: str
    second: str


class FeatureStatistics(Record):
    """A figure is null for a feature that is constant or has under two values in a class."""

    name: str
    n: int
    """Subjects with a value; only they enter this feature's tests."""
    shapiro_p: float | None
    test: FeatureTest | None
    statistic: float | None
    """t, U, F or H."""
    effect_size: float | None
    effect_measure: EffectMeasure | None
    p_value: float | None
    """Uncorrected."""
    p_fdr: float | None
    """Benjamini-Hochberg."""
    p_max_statistic: float | None
    """Family-wise: how often shuffled labels give any feature a p-value as small."""
    sam_accuracy: float | None
    """Balanced training accuracy of an SVM on this feature, averaged over pairs of classes."""
    sam_worst_case: float | None
    """That accuracy less the concentration bound; two classes only."""
    sam_z: float | None
    sam_p: float | None
    """The proportion test, which only ranks the features against each other."""
    sam_p_max_statistic: float | None
    """Family-wise: how often shuffled labels give any feature an accuracy as high."""
    t_scores: dict[str, float | None]
    """By the name of the contrast."""


class Agreement(Record):
    """Features under `alpha` by each approach, strongest first; each list stops at `top`."""

    both: list[str]
    parametric_only: list[str]
    sam_only: list[str]
    n_both: int


class Discoveries(Record):
    """How many features are under `alpha`."""

    tested: int
    normal: int
    """Tested features that Shapiro-Wilk did not reject."""
    uncorrected: int
    expected_by_chance: float
    fdr: int
    max_statistic: int
    sam: int
    sam_max_statistic: int


class Box(Record):
    """Tukey's box plot: whiskers reach the last values within 1.5 interquartile ranges."""

    n: int
    low: float
    q1: float
    median: float
    q3: float
    high: float
    outliers: list[float]


class BoxPlot(Record):
    feature: str
    boxes: dict[str, Box]
    """By class."""


class FeatureAnalysis(Record):
    classes: list[str]
    n_subjects: int
    n_units: int
    """What the tests counted: related rows of one class are one unit."""
    n_features: int
    seed: int
    alpha: float
    permutations: int
    shuffled_within_site: bool
    cohort_table: CohortTable
    contrasts: list[Contrast]
    discoveries: Discoveries
    agreement: Agreement
    """By uncorrected p-values, as in the paper's Figure 7. Noise fills these lists too."""
    agreement_corrected: Agreement
    """By max-statistic p-values."""
    box_plots: list[BoxPlot]
    """The nine strongest features."""
    notes: list[str]
    """What a reader should know before trusting the figures."""
    features: list[FeatureStatistics]
    """Strongest first, at most `top` of them."""

"""The parts that validation results are made of. Lists over classes follow `classes`."""

from typing import Literal, get_args

from pydantic import Field

from neurogsp.spec import Record

MetricName = Literal["accuracy", "balanced_accuracy", "auc", "log_loss", "brier"]
METRIC_NAMES: tuple[MetricName, ...] = get_args(MetricName)
BoundName = Literal["concentration", "vapnik", "pac-bayes"]
ProtocolName = Literal["ica-gsp", "sulcal-svm", "sulcal-pac-bayes", "sulcal-selection"]


class Interval(Record):
    value: float
    low: float
    """Lower end of the 95% interval."""
    high: float


class Estimate(Interval):
    chance: float
    """What guessing would score."""


class Metrics(Record):
    accuracy: Estimate | None = None
    balanced_accuracy: Estimate | None = None
    auc: Estimate | None = None
    """Mean over classes of the one-vs-rest AUC, from pairs of subjects within one test set."""
    log_loss: Estimate | None = None
    brier: Estimate | None = None
    """As in scikit-learn: summed over classes, and halved when there are two."""
    undefined: dict[MetricName, str] = Field(default_factory=dict)
    """Why each null metric is null."""


class RocCurve(Record):
    """One class against the rest, as a threshold moves over the pooled posteriors."""

    false_positive_rate: list[float]
    true_positive_rate: list[float]
    pooled_auc: float
    """The area under this curve. Pooling folds biases it downwards when the signal is weak."""


class ReliabilityBin(Record):
    predicted: float
    """Mean posterior."""
    observed: float
    """Share that did belong to the class."""
    subjects: int
    """Different subjects, or groups, with a prediction in the bin."""


class ClassResult(Record):
    """One class against the rest. A figure is null when one side had no subject to score."""

    name: str
    sensitivity: Estimate | None
    specificity: Estimate | None
    sensitivity_equal_priors: Estimate | None
    """With every class taken as equally common, so that a small one is not neglected."""
    specificity_equal_priors: Estimate | None
    auc: Estimate | None
    roc: RocCurve | None
    reliability: list[ReliabilityBin]


class Subgroup(Record):
    variable: str
    """`site` or `sex`."""
    value: str
    counts: dict[str, int]
    metrics: Metrics


class SubjectPosterior(Record):
    id: str
    diagnosis: str
    label: str
    probabilities: dict[str, float]
    """The mean over the times that the subject was tested."""
    fold: int
    """The first split that tested the subject."""
    times_tested: int


class Performance(Record):
    """How well held-out subjects were classified. Under `rub` there are none: see `bound`."""

    metrics: Metrics
    confusion_matrix: list[list[int]] | None = None
    """Rows are the true classes and columns the predicted; every repeat counts."""
    per_class: list[ClassResult] = Field(default_factory=list)
    balanced_accuracy_equal_priors: Estimate | None = None
    reliability: list[ReliabilityBin] = Field(default_factory=list)
    """Of the `positive` class where there is one, else of all classes' posteriors together."""
    calibration_error: float | None = None
    """Mean distance between predicted and observed over ten bins, class by class. Noisy if few."""


class TrainingScores(Record):
    """Scores on the rows that the models were fitted to. They show overfitting, not skill."""

    accuracy: float
    balanced_accuracy: float
    auc: float
    log_loss: float
    brier: float


class BayesRate(Record):
    """Paper 1's eq. 12: in a large sample, the best possible accuracy lies in this range."""

    nearest_neighbour: float
    """Held-out accuracy of 1-nearest-neighbour on the features that the classifier gets."""
    low: float
    high: float


class Bound(Record):
    """Resubstitution with upper-bound correction (RUB)."""

    method: BoundName
    resubstitution: float
    """Training accuracy; under `pac-bayes`, that of the randomised classifier it bounds."""
    penalty: float | None
    worst_case: float | None
    """Resubstitution minus penalty. Null where the bound is vacuous or does not apply."""
    reason: str
    """What the bound pays for, or why it gives no number."""
    chance: float
    subjects: int
    significance: float
    dropout: float | None = None


class RecipeResult(Performance):
    training: TrainingScores
    subclass_counts: dict[str, float] | None
    """Mean subclasses of each class over the fitted models; null unless they are GSPs."""
    bayes_rate: BayesRate | None = None
    split_accuracies: list[float] = Field(default_factory=list)
    """Accuracy on each test set, for box plots; at most the first 1,000."""
    bound: Bound | None = None
    """Under `rub`, the bound that the scheme names."""
    bounds: list[Bound] = Field(default_factory=list)
    """Under `rub`, all three. Picking the best afterwards voids the significance level."""


class Permutation(Record):
    statistic: MetricName
    observed: float
    """The true labels' score on the test's own splits."""
    p_value: float
    """(1 + shuffled scores at least as good as the observed) / (permutations + 1)."""
    null_scores: list[float]
    permutations: int
    folds: int
    within_site: bool
    method: str
    """In words: what was shuffled, and on which splits."""


class Confound(Record):
    """How well the diagnosis is predicted with no feature at all."""

    variables: list[str]
    """One of site and the covariates or, in the last entry, all of them."""
    metrics: Metrics
    counts: dict[str, dict[str, int]] | None
    """Subjects of each class in each category; null for a number or for several variables."""
    p_value: float | None
    """Of the association between one variable and the diagnosis."""
    associated: bool
    adjusted: bool
    """Whether the recipe removes all these variables from the features."""


class AuditedProtocol(Record):
    """A paper's protocol, in which a step sees the subjects that are scored. All are accuracies."""

    protocol: ProtocolName
    description: str
    published: float
    """The protocol as published, on this cohort. Not an estimate of performance."""
    shuffled: Interval
    """The same with shuffled labels: the mean, and the range of the middle 95%."""
    shuffled_scores: list[float]
    leak_free: Estimate
    """The same steps, refitted inside each split."""


class Difference(Record):
    """`first` minus `second` on the same splits. Intervals are not corrected for multiplicity."""

    first: str
    second: str
    metrics: dict[MetricName, Interval]


class SweepPoint(Record):
    recipe: str
    value: float
    metrics: Metrics | None
    """On held-out subjects; null in a sweep over dropout, which only moves the bound."""
    split_accuracies: list[float]
    bound: Bound


class SweepResult(Record):
    over: Literal["components", "subjects", "dropout"]
    points: list[SweepPoint]

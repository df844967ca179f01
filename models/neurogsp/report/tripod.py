"""TRIPOD+AI items (Collins et al., BMJ 2024;385:e078378): those the run knows, and the user's."""

from collections.abc import Mapping

from neurogsp.recipe import Recipe
from neurogsp.report.data import exclusions_sentence
from neurogsp.report.document import Section, Table
from neurogsp.report.methods import describe_preparation
from neurogsp.report.source import Source
from neurogsp.report.words import class_sizes, counted, listed

NOT_PROVIDED = "not provided"

# Item, topic, and the field of `Study` that answers it, if it is the user's to answer.
ITEMS = (
    ("1", "Title", "title"),
    ("3b", "Intended use", "intended_use"),
    ("3b", "Target population", "target_population"),
    ("5", "Source and dates of the data", "data_source"),
    ("6a", "Setting", "setting"),
    ("6b", "Eligibility", "eligibility"),
    ("7", "Data preparation", None),
    ("8", "How the outcome was assessed", "outcome_definition"),
    ("9", "Predictors", None),
    ("10", "Sample size rationale", "sample_size_rationale"),
    ("11", "Missing data", None),
    ("12", "Analytical methods", None),
    ("13", "Class imbalance", None),
    ("14", "Fairness", "fairness"),
    ("15", "Model output", None),
    ("17", "Ethical approval", "ethical_approval"),
    ("18a", "Funding", "funding"),
    ("18b", "Conflicts of interest", "conflicts_of_interest"),
    ("18c", "Protocol", "protocol"),
    ("18d", "Registration", "registration"),
    ("18e", "Data sharing", "data_sharing"),
    ("18f", "Code sharing", "code_sharing"),
    ("19", "Patient and public involvement", "patient_involvement"),
    ("20, 21", "Participants", None),
    ("22", "Model specification", None),
    ("23", "Model performance", None),
    ("26", "Limitations", "limitations"),
    ("27a", "Poor or missing input", None),
)


def tripod_section(
    source: Source, counts: Mapping[str, int], n_features: int, recipe: Recipe | None
) -> Section:
    """Without a recipe, the items about one fitted model are left out."""
    known = _of_cohort(source, counts, n_features) | (_of_model(source, recipe) if recipe else {})
    rows = [
        [item, topic, getattr(source.study, field) or NOT_PROVIDED if field else known[item]]
        for item, topic, field in ITEMS
        if field or item in known
    ]
    note = (
        "Only you can supply the items marked so: send them as the study of the job or the model. "
        "The abstract, background, objectives and interpretation belong to your manuscript."
    )
    header = ["Item", "Topic", "This study"]
    return Section("TRIPOD+AI", [Table("Reporting items", header, rows, note)])


def _of_cohort(source: Source, counts: Mapping[str, int], n_features: int) -> dict[str, str]:
    dataset = source.dataset
    named = f": {listed(dataset.cohort.features, 3)}" if dataset else ""
    excluded = f" {exclusions_sentence(dataset.description)}" if dataset else ""
    return {
        "9": f"{counted(n_features, 'feature')}{named}.",
        "12": "See Methods.",
        "20, 21": f"{counted(sum(counts.values()), 'subject')} ({class_sizes(counts)}).{excluded}",
    }


def _of_model(source: Source, recipe: Recipe) -> dict[str, str]:
    output = "A posterior for each diagnosis, at the cohort's class mix"
    if not (recipe.calibrate or recipe.classifier.calibrates_itself):
        output = "An uncalibrated score for each diagnosis"
    balanced = recipe.classifier.method in ("svm", "mlp")
    return {
        "7": describe_preparation(recipe.prepare),
        "11": "Replaced by the feature's mean among the training subjects.",
        "13": "The classifier weighs the classes equally."
        if balanced
        else "The classifier does not reweigh the classes.",
        "15": f"{output}. The label is the diagnosis with the highest one.",
        "22": f"Stored as {source.model}; it can be exported as a scikit-learn estimator."
        if source.model
        else "The recipe is under Methods.",
        "23": "See the verdict and the scores.",
        "27a": "A trained model lists the values it imputed, refuses a subject who lacks most "
        "features, and flags one who is unlike the training cohort.",
    }

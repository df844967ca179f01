"""A model's card, which is also the report of the job that trained it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from neurogsp.model import DEFAULT_COVERAGE, Model, Summary
from neurogsp.recipe import Recipe
from neurogsp.report import doubts
from neurogsp.report.data import data_section
from neurogsp.report.document import Block, Listing, Report, Section, table
from neurogsp.report.methods import describe_recipe, describe_scheme, methods_section
from neurogsp.report.performance import confounds_section, performance_blocks
from neurogsp.report.source import Source
from neurogsp.report.tripod import NOT_PROVIDED, tripod_section
from neurogsp.report.verdict import performance_verdict
from neurogsp.report.words import class_sizes, counted, listed, percent, sentences
from neurogsp.validation.schemes import KFold


@dataclass(frozen=True)
class Trained:
    """What is known of a model, which a training job's result can say after the model is gone."""

    summary: Summary
    recipe: Recipe
    n_features: int
    seed: int | None = None
    features: Sequence[str] = ()

    @classmethod
    def of(cls, model: Model, seed: int | None = None) -> Self:
        return cls(model.summary, model.recipe, len(model.features), seed, model.features)


def build(model: Model | Trained, source: Source) -> Report:
    trained = model if isinstance(model, Trained) else Trained.of(model)
    summary, recipe, n_features = trained.summary, trained.recipe, trained.n_features
    counts, classes = summary.class_counts, list(summary.class_counts)
    reservations = [
        *doubts.about_confounds(source, classes, summary.confounds),
        *doubts.about_performance(summary, recipe),
        *doubts.about_cohort(source, counts),
    ]
    verdict = performance_verdict(summary, counts, None, summary.confounds, reservations)
    analysis = sentences(
        describe_recipe(recipe),
        "The model was fitted to all subjects.",
        describe_scheme(KFold(folds=summary.folds), summary.folds, None),
        "Class-conditional conformal prediction sets were fitted to the out-of-fold posteriors.",
    )
    fitted = Listing(
        "The recipe as fitted", summary.fitted_recipe.model_dump_json(exclude_none=True)
    )
    sections = [
        Section("Using the model", _usage(trained, source)),
        Section("Performance", performance_blocks(summary, classes)),
        confounds_section(summary.confounds, {"The features": summary.metrics}),
        data_section(source, counts),
        methods_section(source, counts, n_features, trained.seed, analysis, fitted),
        tripod_section(source, counts, n_features, recipe),
    ]
    title = f"Model card of {source.model}" if source.model else "Model card"
    return Report(title, source.subtitle(counts, n_features), verdict, sections, source.study)


def _usage(trained: Trained, source: Source) -> list[Block | None]:
    summary, prepare, study = trained.summary, trained.recipe.prepare, source.study
    needs = [*(["site"] if prepare.harmonise else []), *prepare.regress_out]
    total = sum(summary.class_counts.values())
    mix = listed(f"{percent(size / total)} {name}" for name, size in summary.class_counts.items())
    facts = [
        ("Intended use", study.intended_use or NOT_PROVIDED),
        ("Target population", study.target_population or NOT_PROVIDED),
        ("Limitations", study.limitations or NOT_PROVIDED),
        (
            "Input",
            f"{listed([counted(trained.n_features, 'feature'), *needs])}, measured as in training. "
            f"The posteriors depend on {summary.n_features_used:,} of the features.",
        ),
        (
            "Output",
            f"A posterior for each of {listed(summary.class_counts)}; the set of diagnoses that "
            f"cannot be ruled out ({percent(DEFAULT_COVERAGE)} coverage by default); and a flag "
            "for a subject unlike the training cohort.",
        ),
        ("Class mix", f"The posteriors assume {mix}. For another population, give its prevalence."),
        ("Structure", _structure(trained)),
        ("Privacy", "It holds no subject's row, but it was learnt from them and is not anonymous."),
    ]
    inputs = table("Input features", ["Feature"], ([name] for name in trained.features), shown=3)
    voxels = source.dataset and source.dataset.space
    return [table("Model", ["Aspect", "This model"], facts), None if voxels else inputs]


def _structure(trained: Trained) -> str:
    summary, method = trained.summary, trained.recipe.classifier.method
    if method not in ("auto", "gsp"):
        return f"An {method.upper()}; see Methods."
    networks = counted(len(summary.members), "generalized softmax perceptron")
    subclasses = class_sizes(summary.subclasses)
    whose = "Subclasses" if len(summary.members) == 1 else "Subclasses of the weightiest"
    return f"{networks}. {whose}: {subclasses}."

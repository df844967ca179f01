"""Datasets, results and predictions, in a few lines for a terminal."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from neurogsp.report.words import (
    ABSENT,
    METRIC_TITLES,
    class_sizes,
    counted,
    decimal,
    listed,
    number,
    p_value,
    percent,
    with_interval,
)
from neurogsp_service.cli.shared.terminal import say, show_table
from neurogsp_service.client.answers import DatasetDetail, Job, PredictAnswer

Result: TypeAlias = Mapping[str, Any]
TOP_FEATURES = 10


def describe_dataset(dataset: DatasetDetail) -> Iterator[str]:
    yield (
        f"Dataset {dataset.id}: {counted(dataset.n_subjects, 'subject')} "
        f"({class_sizes(dataset.classes)}), {counted(dataset.n_features, 'feature')}."
    )
    roles = [f"{column} ({role})" for column, role in dataset.roles.items()]
    if roles:
        yield f"Not features: {listed(roles)}."
    subjects = len(dataset.excluded_subjects) + len(dataset.unmatched_subjects)
    if subjects or dataset.excluded_features:
        features = counted(len(dataset.excluded_features), "feature")
        yield f"Left out: {counted(subjects, 'subject')} and {features}; the report says why."
    yield from dataset.notes


def show_job(job: Job) -> None:
    if job.result is None:
        say(f"Job {job.id} ({job.kind}): {job.status}, {job.progress:.0%} done. {job.error or ''}")
        return
    SUMMARIES.get(job.kind, lambda _: say(f"Job {job.id} succeeded."))(job.result)
    _warnings(job.result.get("summary", job.result))


def show_metrics(metrics: Result) -> None:
    rows = [
        [title, _score(score), decimal(score["chance"])]
        for name, title in METRIC_TITLES.items()
        if (score := metrics[name])
    ]
    show_table(["Held-out subjects", "Score (95% interval)", "Chance"], rows)


def show_predictions(answer: PredictAnswer) -> None:
    header = ["Subject", "Label", *(f"P({name})" for name in answer.classes)]
    header += [f"Not ruled out ({percent(answer.coverage)})", "Remarks"]
    rows = []
    for position, subject in enumerate(answer.predictions, 1):
        remarks = [
            "UNLIKE THE TRAINING COHORT" if subject.out_of_distribution else "",
            f"{len(subject.imputed)} imputed" if subject.imputed else "",
        ]
        posteriors = [f"{subject.probabilities[name]:.3f}" for name in answer.classes]
        kept = ", ".join(subject.prediction_set)
        name = subject.id or position
        rows.append([name, subject.label, *posteriors, kept, "; ".join(filter(None, remarks))])
    show_table(header, rows)


def _score(score: Result | None) -> str:
    return with_interval(score["value"], score["low"], score["high"]) if score else ABSENT


def _training(result: Result) -> None:
    name, version = result["model"], result["version"]
    show_metrics(result["summary"]["metrics"])
    if "production" in result["aliases"]:
        say(f"Model {name} version {version} is in production.")
    else:
        say(f"Stored as version {version}. To serve it: neurogsp models promote {name} {version}")


def _validation(result: Result) -> None:
    if bound := result.get("bound"):
        worst = "none" if bound["worst_case"] is None else decimal(bound["worst_case"])
        say(f"Training accuracy {decimal(bound['resubstitution'])}; worst case: {worst}.")
        say(bound["reason"])
    else:
        show_metrics(result["metrics"])
    if test := result["permutation"]:
        shuffles = f"{test['permutations']:,} shuffles{' within site' * test['within_site']}"
        say(f"Permutation test: p = {p_value(test['p_value'])} ({shuffles}).")
    if audits := result.get("audit"):
        rows = (
            [a["protocol"], decimal(a["published"]), _score(a["shuffled"]), _score(a["leak_free"])]
            for a in audits
        )
        show_table(["Accuracy of", "As published", "Diagnoses shuffled", "Leak-free"], rows)


def _comparison(result: Result) -> None:
    recipes = result["recipes"]
    if recipes[0]["bound"]:
        fields = ("resubstitution", "penalty", "worst_case")
        rows = [[r["name"], *(decimal(r["bound"][name]) for name in fields)] for r in recipes]
        show_table(["Recipe", "Training accuracy", "Penalty", "Worst case"], rows)
    else:
        names = ("auc", "balanced_accuracy", "log_loss")
        rows = [[r["name"], *(_score(r["metrics"][name]) for name in names)] for r in recipes]
        show_table(["Recipe", *(METRIC_TITLES[name] for name in names)], rows)
    if sweep := result["sweep"]:
        rows = [
            [
                point["recipe"],
                f"{point['value']:g}",
                _score(point["metrics"] and point["metrics"]["accuracy"]),
                decimal(point["bound"]["worst_case"]),
            ]
            for point in sweep["points"]
        ]
        show_table(["Recipe", sweep["over"].capitalize(), "Held-out accuracy", "Worst case"], rows)


def _features(result: Result) -> None:
    rows = (
        [f["name"], *(p_value(f[p]) for p in ("p_value", "p_fdr", "p_max_statistic"))]
        for f in result["features"][:TOP_FEATURES]
    )
    show_table(["Strongest features", "p", "p, FDR", "p, family-wise"], rows)
    found = result["discoveries"]
    say(
        f"Of {found['tested']:,} features, {found['max_statistic']:,} pass family-wise correction "
        f"and {found['fdr']:,} pass FDR at {result['alpha']:g}."
    )


def _explanation(result: Result) -> None:
    rows = ([f["name"], number(f["importance"])] for f in result["features"][:TOP_FEATURES])
    show_table(["Leading features", "Mean |SHAP|"], rows)
    show_metrics(result["metrics"])


def _warnings(result: Result) -> None:
    for confound in result.get("confounds", []):
        if confound["associated"] and not confound["adjusted"] and len(confound["variables"]) == 1:
            auc = _score(confound["metrics"]["auc"])
            say(f"Confounded with {confound['variables'][0]}, which alone gives AUC {auc}.")
    for note in result.get("notes", []):
        say(f"Note: {note}")


SUMMARIES: Mapping[str, Callable[[Result], None]] = {
    "training": _training,
    "validation": _validation,
    "evaluation": _validation,
    "comparison": _comparison,
    "feature-analysis": _features,
    "explanation": _explanation,
}

"""A report for each kind of result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from neurogsp.analysis.results import FeatureAnalysis
from neurogsp.cohort import Cohort
from neurogsp.explain.results import CohortExplanation
from neurogsp.model import Model
from neurogsp.readers import Dataset
from neurogsp.report.document import Report
from neurogsp.report.doubts import all_clear
from neurogsp.report.kinds import comparison, evaluation, explanation, features, model, validation
from neurogsp.report.source import Source
from neurogsp.report.study import Study
from neurogsp.spec import Record
from neurogsp.validation.outcomes import ComparisonResult, EvaluationResult, ValidationResult

BUILDERS: Mapping[type, Callable[[Any, Source], Report]] = {
    ValidationResult: validation.build,
    ComparisonResult: comparison.build,
    EvaluationResult: evaluation.build,
    FeatureAnalysis: features.build,
    CohortExplanation: explanation.build,
    Model: model.build,
    model.Trained: model.build,
}


def make_report(
    result: Record | Model,
    data: Cohort | Dataset | None = None,
    study: Study | None = None,
    files: Mapping[str, bytes] | None = None,
) -> Report:
    """The report of a result, or the card of a model.

    `data` adds the cohort table and the exclusions; `files` that came with the result add slices.
    """
    dataset = Dataset(data) if isinstance(data, Cohort) else data
    return report_of(result, Source(dataset, study or Study(), files=files or {}))


def report_of(result: Record | Model | model.Trained, source: Source) -> Report:
    for kind, build in BUILDERS.items():
        if isinstance(result, kind):
            return _say_if_no_doubt(build(result, source), source)
    known = ", ".join(kind.__name__ for kind in BUILDERS)
    raise TypeError(f"There is no report for a {type(result).__name__}, only for {known}.")


def _say_if_no_doubt(report: Report, source: Source) -> Report:
    if report.verdict.doubts:
        return report
    points = [*report.verdict.points, ("What casts doubt?", all_clear(source))]
    return replace(report, verdict=replace(report.verdict, points=points))

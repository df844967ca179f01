"""Rendering a report from a finished result, in a process that has rendered one before.

The cohorts are simulated: 150 subjects of 147 features, and ten times as many of each. Memory is
the peak of Python's and NumPy's allocations. No peer writes such a report, so the comparison is of
the validation report's four pictures alone: against scikit-learn's displays and a pyplot histogram
of the same predictions, each saved as SVG.
"""

import io
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import matplotlib
import numpy as np
from matplotlib import pyplot
from sklearn.calibration import CalibrationDisplay
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay

from benchmarks.harness import Row, duration, seconds, speedup
from neurogsp import Cohort, Model, train
from neurogsp.analysis.features import analyse_features
from neurogsp.analysis.options import FeatureOptions
from neurogsp.explain.cohort import explain_cohort
from neurogsp.explain.options import CohortOptions
from neurogsp.recipe import Recipe
from neurogsp.report import make_report, pictures
from neurogsp.simulate import simulate_cohort
from neurogsp.spec import Record
from neurogsp.steps.gsp import Gsp
from neurogsp.steps.svd import Svd
from neurogsp.validation import validate
from neurogsp.validation.outcomes import ValidationResult

SIZES = ((150, 147), (1500, 147), (150, 1470))
RECIPE = Recipe(reduce=Svd(), classifier=Gsp(), calibrate=False)


def run() -> Iterator[Row]:
    matplotlib.use("svg")
    for n, m in SIZES:
        cohort = simulate_cohort(dict.fromkeys(("HC", "BI", "SC"), n // 3), m)
        validation = validate(cohort, RECIPE, permutations=20)
        results: dict[str, Record | Model] = {
            "validation": validation,
            "model card": train(cohort, RECIPE),
            "feature analysis": analyse_features(cohort, FeatureOptions(permutations=20)).result,
            "explanation": explain_cohort(cohort, CohortOptions(recipe=RECIPE, folds=2)).result,
        }
        for name, result in results.items():
            yield _timed(f"Report: {name}, {n:,} x {m:,}", partial(_render, result, cohort))
        if (n, m) == SIZES[0]:
            ours, peer = (seconds(partial(draw, validation), 7) for draw in (_ours, _peer))
            yield speedup("Four pictures of a validation", ours, peer, "scikit-learn displays")


def _render(result: Record | Model, cohort: Cohort) -> str:
    return make_report(result, cohort).html()


def _timed(what: str, render: Callable[[], str]) -> Row:
    size, taken = len(render()), seconds(render)
    tracemalloc.start()
    render()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Row(what, f"{duration(taken)}, {peak / 2**20:.0f} MB; file of {size / 1000:,.0f} kB")


def _ours(result: ValidationResult) -> None:
    pictures.roc(result)
    pictures.confusion(result, result.classes)
    pictures.reliability(result)
    pictures.null(result.permutation)


def _peer(result: ValidationResult) -> None:
    assert result.permutation is not None
    truth = np.array([subject.diagnosis for subject in result.out_of_fold])
    plots = [pyplot.subplots(layout="constrained") for _ in range(4)]
    roc, confusion, reliability, null = (axes for _, axes in plots)
    for name in result.classes:
        scores = [subject.probabilities[name] for subject in result.out_of_fold]
        RocCurveDisplay.from_predictions(truth == name, scores, name=name, ax=roc)
        CalibrationDisplay.from_predictions(truth == name, scores, name=name, ax=reliability)
    labels = [subject.label for subject in result.out_of_fold]
    ConfusionMatrixDisplay.from_predictions(truth, labels, ax=confusion, colorbar=False)
    null.hist(result.permutation.null_scores, label="Shuffled")
    null.axvline(result.permutation.observed, label="True")
    null.legend()
    for figure, _ in plots:
        figure.savefig(io.BytesIO(), format="svg")
        pyplot.close(figure)

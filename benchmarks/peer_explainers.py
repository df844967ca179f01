"""Other ways to explain a model, for the benchmarks to time and the tests to compare with."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurogsp.arrays import Floats
from neurogsp.model import Model


def shap_package(model: Model, training_rows: Floats | None = None) -> Callable[..., Floats]:
    """`shap.KernelExplainer` as (C, m) values, on the model's background or on these rows."""
    from shap import KernelExplainer
    from shap.utils._legacy import DenseData

    weighted = DenseData(model.background, model.features, None, model.background_weights.copy())
    background = weighted if training_rows is None else model.encode(training_rows)
    explainer = KernelExplainer(lambda rows: model.network.posteriors(rows)[0], background)

    def explain(subject: Floats, **settings: object) -> Floats:
        np.random.seed(0)  # noqa: NPY002 (the package draws from the global generator)
        encoded = model.encode(subject[None])[0]
        return np.asarray(explainer.shap_values(encoded, silent=True, **settings)).T

    return explain


def lime_package(model: Model, training_rows: Floats) -> Callable[[Floats, int], Any]:
    """`LimeTabularExplainer` with its defaults, for one class."""
    from lime.lime_tabular import LimeTabularExplainer

    explainer = LimeTabularExplainer(training_rows, random_state=0)
    return lambda subject, c: explainer.explain_instance(subject, model.posteriors, labels=(c,))


def shapley_by_orderings(model: Model, subject: Floats, pairs: int) -> Floats:
    """(C, m) values by their definition: mean gains over random orderings and their reverses."""
    rng, row = np.random.default_rng(0), model.encode(subject[None])
    values = np.zeros((len(subject), len(model.classes)))
    for _ in range(pairs):
        place = rng.permutation(len(subject))
        for way in (place, len(place) - 1 - place):
            members = way < np.arange(len(way) + 1)[:, None]
            paths = [np.where(members, row, start) for start in model.background]
            posteriors = [model.network.posteriors(path)[0] for path in paths]
            values += np.diff(np.tensordot(model.background_weights, posteriors, 1), axis=0)[way]
    return values.T / (2 * pairs)

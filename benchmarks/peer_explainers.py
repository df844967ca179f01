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
    network, rng = model.network, np.random.default_rng(0)
    columns = np.arange(len(subject)) if network.columns is None else network.columns[0]
    gaps = model.encode(subject[None]) - model.background
    moves = gaps[:, columns, None] * network.layers[0].weights
    start = network.layers[0](model.background[:, columns])[0, :, None]
    values = np.zeros((len(subject), len(model.classes)))
    for _ in range(pairs):
        order = rng.permutation(len(columns))
        for way in (order, order[::-1]):
            path = np.concatenate([start, moves[:, way]], axis=1).cumsum(axis=1)
            worth = np.tensordot(
                model.background_weights, network.read(network.later_layers(path)), 1
            )
            values[columns[way]] += np.diff(worth, axis=0)
    return values.T / (2 * pairs)

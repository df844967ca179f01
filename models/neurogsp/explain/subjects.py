"""Explain a model's answers for some subjects, in the user's own names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.cohort import Context
from neurogsp.explain.kernel_shap import KernelShap
from neurogsp.explain.lime import Lime, Surrogate
from neurogsp.explain.options import DEFAULT_TOP, Method
from neurogsp.explain.results import Explanation, LimeFit
from neurogsp.model import Model
from neurogsp.steps.t_score import strongest


class Explainer:
    """Keep one for repeated calls. An explanation depends on the subject and the seed alone."""

    def __init__(self, model: Model, method: Method = "shap", seed: int = 0) -> None:
        self._model, self._names = model, Names(model.classes, model.features)
        self._method = (
            Lime(model.network, model.spread, seed)
            if method == "lime"
            else KernelShap(model.network, model.background, model.background_weights, seed)
        )

    def contributions(self, X: Floats, context: Context | None = None) -> Iterator[Floats]:
        """(C, m) for each subject in turn."""
        for row, missing in zip(self._model.encode(X, context), np.isnan(X), strict=True):
            method = self._method
            yield method(row, missing).coefficients if isinstance(method, Lime) else method(row)

    def explain(
        self,
        X: Floats,
        context: Context | None = None,
        ids: Sequence[str | None] | None = None,
        top: int | None = None,
    ) -> list[Explanation]:
        rows = self._model.encode(X, context)
        subjects = zip(ids or [None] * len(rows), rows, np.isnan(X), strict=True)
        return [self._explain(*subject, top or DEFAULT_TOP) for subject in subjects]

    def _explain(self, name: str | None, row: Floats, missing: Bools, top: int) -> Explanation:
        method, posterior = self._method, self._model.network.posteriors(row[None])[0, 0]
        if isinstance(method, Lime):
            return self._names.lime(name, posterior, method(row, missing), missing, top)
        return self._names.additive(name, posterior, method.baseline, method(row), missing, top)


@dataclass(frozen=True)
class Names:
    """Turns one subject's arrays into an `Explanation`."""

    classes: Sequence[str]
    features: Sequence[str]

    def additive(
        self,
        name: str | None,
        posterior: Floats,
        baseline: Floats,
        values: Floats,
        missing: Bools,
        top: int,
    ) -> Explanation:
        return self._explanation(name, posterior, baseline, *_largest(values, top), missing)

    def lime(
        self, name: str | None, posterior: Floats, surrogate: Surrogate, missing: Bools, top: int
    ) -> Explanation:
        shown, listed = _largest(surrogate.coefficients, top)
        intercept, r_squared = surrogate.restricted(listed)
        fits = zip(self.classes, r_squared, intercept + listed.sum(axis=1), strict=True)
        placed = np.unique(shown[~missing[shown]])
        quartiles = (surrogate.quartiles[placed] + 1).tolist()
        return self._explanation(name, posterior, intercept, shown, listed, missing).model_copy(
            update={
                "fit": {c: LimeFit(r_squared=r2, local_prediction=local) for c, r2, local in fits},
                "quartiles": dict(zip(self._features(placed), quartiles, strict=True)),
            }
        )

    def by_class(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.classes, values.tolist(), strict=True))

    def _explanation(
        self,
        name: str | None,
        posterior: Floats,
        baseline: Floats,
        shown: Ints,
        listed: Floats,
        missing: Bools,
    ) -> Explanation:
        return Explanation(
            id=name,
            label=self.classes[int(posterior.argmax())],
            probabilities=self.by_class(posterior),
            baseline=self.by_class(baseline),
            contributions={
                label: dict(zip(self._features(shown[c]), listed[c].tolist(), strict=True))
                for c, label in enumerate(self.classes)
            },
            remainder=self.by_class(posterior - baseline - listed.sum(axis=1)),
            imputed=self._features(np.flatnonzero(missing)),
        )

    def _features(self, columns: Ints) -> list[str]:
        return [self.features[j] for j in columns.tolist()]


def ranked(strength: Floats, top: int) -> Ints:
    """Positions of the `top` largest, largest first."""
    kept = strongest(strength, top)
    return kept[np.argsort(-strength[kept], kind="stable")]


def _largest(values: Floats, top: int) -> tuple[Ints, Floats]:
    """Each class's `top` columns by size, and their values."""
    shown = np.array([ranked(sizes, top) for sizes in np.abs(values)])
    return shown, values[np.arange(len(values))[:, None], shown]

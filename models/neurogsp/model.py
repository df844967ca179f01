"""A trained model: plain arrays that answer for new subjects. It holds no training row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from neurogsp.arrays import Arrays, Bools, Floats, Ints, plain, prefixed, section
from neurogsp.cohort import Context
from neurogsp.compiled import kernel
from neurogsp.conformal import Conformal, decide, prevalence_weights
from neurogsp.errors import InputError, subject_name
from neurogsp.network import Network
from neurogsp.novelty import Novelty
from neurogsp.recipe import Recipe
from neurogsp.spec import Record
from neurogsp.steps.prepare import Encoder
from neurogsp.validation.results import Confound, Performance

DEFAULT_COVERAGE = 0.9


class Member(Record):
    weight: float
    subclasses: dict[str, int]


class Summary(Performance):
    """What training found. Scores are out of fold: the recipe was fitted again for each fold."""

    class_counts: dict[str, int]
    n_features_used: int
    fitted_recipe: Recipe
    """With the settings that inner cross-validation chose."""
    subclasses: dict[str, int]
    """Of the member with the most weight."""
    members: list[Member]
    folds: int
    confounds: list[Confound]


class Predictions(NamedTuple):
    probabilities: Floats
    """(n, C)"""
    label: Ints
    """(n,) the class with the highest of `probabilities`."""
    prediction_set: Bools
    """(n, C)"""
    ood_score: Floats
    """(n,) above one is out of distribution."""
    out_of_distribution: Bools
    subclass_probabilities: list[Floats] | None
    """For each class (n, M), adding up to the class's probability."""


@dataclass(frozen=True)
class Model:
    features: tuple[str, ...]
    recipe: Recipe
    summary: Summary
    encoder: Encoder
    network: Network
    conformal: Conformal
    novelty: Novelty
    usual_features: Bools
    """(m,) known for most training subjects. A new subject must have half of these."""
    background: Floats
    """(g, m) encoded means of five or more subjects each, against which others are explained."""
    background_weights: Floats
    spread: Floats
    """(m,) the encoded features' standard deviations."""

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.summary.class_counts)

    @cached_property
    def prior(self) -> Floats:
        prior: Floats = self.conformal.counts / self.conformal.counts.sum()
        return prior

    @property
    def needs_site(self) -> bool:
        return self.recipe.prepare.harmonise

    @property
    def needs_covariates(self) -> tuple[str, ...]:
        return self.recipe.prepare.regress_out

    def encode(self, X: Floats, context: Context | None = None) -> Floats:
        return self.encoder(self._checked(X), context)

    def posteriors(self, X: Floats, context: Context | None = None) -> Floats:
        posteriors: Floats = self.network.posteriors(self.encode(X, context))[0]
        return posteriors

    def predict(
        self,
        X: Floats,
        context: Context | None = None,
        prevalence: Mapping[str, float] | None = None,
        coverage: float = DEFAULT_COVERAGE,
        subclasses: bool = False,
        ids: Sequence[str | None] = (),
    ) -> Predictions:
        """`ids` name the subjects in an error's message."""
        rows = self.encoder.standardise(self._checked(X, ids), context)
        outputs = self.network.outputs(self.encoder.finish(rows))
        probabilities = self.network.read(outputs)[0]
        # Sets come first: their coverage within each class does not depend on the class mix.
        usual = coverage == DEFAULT_COVERAGE
        limits = self._usual_thresholds if usual else self.conformal.thresholds(coverage)
        label, prediction_set = decide(probabilities, limits)
        if prevalence is not None:
            weights = prevalence_weights(prevalence, self.classes, self.prior)
            probabilities = np.maximum(probabilities, 1e-300) * weights
            probabilities /= probabilities.sum(axis=1, keepdims=True)
            label = probabilities.argmax(axis=1)
        score = self.novelty(rows)
        parts = self._subclass_probabilities(outputs[0], probabilities) if subclasses else None
        return Predictions(probabilities, label, prediction_set, score, score > 1, parts)

    @cached_property
    def _usual_thresholds(self) -> Floats:
        return self.conformal.thresholds(DEFAULT_COVERAGE)

    def _subclass_probabilities(self, outputs: Floats, probabilities: Floats) -> list[Floats]:
        parts = []
        for c, units in enumerate(self.network.unit_slices(int(self.network.share.argmax()))):
            within = np.exp(outputs[:, units] - outputs[:, units].max(axis=1, keepdims=True))
            parts.append(probabilities[:, c, None] * within / within.sum(axis=1, keepdims=True))
        return parts

    def _checked(self, X: Floats, ids: Sequence[str | None] = ()) -> Floats:
        X = plain(X, np.float64)
        if X.ndim != 2 or X.shape[1] != len(self.features):
            raise InputError(
                f"The model takes rows of {len(self.features)} features; got shape {X.shape}."
            )
        row, column = _first_fault(X, self.usual_features)
        if row < 0:
            return X
        subject = subject_name(ids[row] if ids else None, row)
        if column >= 0:
            raise InputError(
                f"{subject}: feature {self.features[column]!r} is infinite. "
                "Send a finite number, or null if it is missing."
            )
        raise InputError(
            f"{subject} lacks {np.isnan(X[row]).sum()} of {X.shape[1]} features. "
            "With more than half missing there is too little to go on."
        )

    def check_rows(self) -> tuple[Floats, Context]:
        """Made-up subjects, whose stored answers show that a loaded model still answers alike."""
        factor = self.encoder.factor
        waves = np.sin(np.outer([1.0, 2.0, 3.0], np.arange(1, len(factor) + 1)))
        X = self.encoder.mean + waves / np.where(factor > 0, factor, np.inf)
        adjustment = self.encoder.adjustment
        return X, adjustment.example_context(len(X)) if adjustment else Context()

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        encoder_fields, encoder_arrays = self.encoder.to_arrays()
        fields = {
            "features": list(self.features),
            "recipe": self.recipe.model_dump(mode="json"),
            "summary": self.summary.model_dump(mode="json"),
            "encoder": encoder_fields,
        }
        return fields, {
            **prefixed(encoder_arrays, "encoder"),
            **prefixed(self.network.to_arrays(), "network"),
            **prefixed(vars(self.conformal), "conformal"),
            **prefixed(vars(self.novelty), "novelty"),
            **{name: getattr(self, name) for name in _OWN_ARRAYS},
        }

    @classmethod
    def from_arrays(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        return cls(
            tuple(fields["features"]),
            Recipe.model_validate(fields["recipe"]),
            Summary.model_validate(fields["summary"]),
            Encoder.from_arrays(fields["encoder"], section(arrays, "encoder")),
            Network.from_arrays(section(arrays, "network")),
            Conformal(**section(arrays, "conformal")),
            Novelty(**section(arrays, "novelty")),
            *(arrays[name] for name in _OWN_ARRAYS),
        )


_OWN_ARRAYS = ("usual_features", "background", "background_weights", "spread")


@kernel
def _first_fault(X: Floats, usual: Bools) -> tuple[int, int]:
    """Row and column of an infinite value; or a mostly missing row and -1; or both -1."""
    for i in range(X.shape[0]):
        odd = 0
        for j in range(X.shape[1]):
            odd += not abs(X[i, j]) < np.inf
        if odd:
            balance = 0
            for j in range(X.shape[1]):
                if np.isinf(X[i, j]):
                    return i, j
                balance += usual[j] * (1 if np.isnan(X[i, j]) else -1)
            if balance > 0 or odd == X.shape[1]:
                return i, -1
    return -1, -1

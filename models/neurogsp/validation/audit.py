"""The papers' protocols as published, in which a step sees the subjects that are scored.

They exist for replication. Each figure always comes with the same protocol's figure under shuffled
labels and with the leak-free one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from neurogsp.arrays import Arrays, Ints
from neurogsp.cohort import Cohort
from neurogsp.errors import InputError, quoted
from neurogsp.pipeline import Fold
from neurogsp.recipe import PRESETS, Recipe
from neurogsp.steps.parametric import Parametric
from neurogsp.steps.prepare import Prepare
from neurogsp.steps.svm import Svm
from neurogsp.validation import bounds, cost
from neurogsp.validation.parts import Outputs, Part, Progress, Stream, runs_of
from neurogsp.validation.results import AuditedProtocol, Interval, ProtocolName
from neurogsp.validation.schemes import Holdout, KFold, Rub
from neurogsp.validation.shuffles import Shuffles, site_blocks
from neurogsp.validation.trials import Trials

SHUFFLES = 20
_DROPOUT = 0.5


@dataclass(frozen=True)
class Protocol:
    description: str
    recipe: Recipe
    scheme: Holdout | KFold
    """Under the true labels. The shuffles share out as many repeats between them."""
    two_classes: bool = True
    resubstitutes: bool = False


_PAPER_1 = PRESETS["ica-gsp"].model_copy(update={"calibrate": False})
_PAPER_2 = PRESETS["sulcal-svm"].model_copy(update={"calibrate": False})
_RESHUFFLES = KFold(balanced=True, repeats=SHUFFLES)

PROTOCOLS: dict[ProtocolName, Protocol] = {
    "ica-gsp": Protocol(
        "Paper 1: T > 4 and SVD to 10 on all subjects, then 200 hold-out runs of the MDL machine.",
        _PAPER_1,
        Holdout(),
        two_classes=False,
    ),
    "sulcal-svm": Protocol(
        "Paper 2: PLS to 4 on all subjects, then the SVM's training accuracy minus the "
        "concentration bound for d = 4.",
        _PAPER_2,
        _RESHUFFLES,
        resubstitutes=True,
    ),
    "sulcal-pac-bayes": Protocol(
        "Paper 2: PLS to 4 on all subjects, then the SVM's training accuracy minus the PAC-Bayes "
        f"bound, with the SVM's own error and weights plugged in and a dropout of {_DROPOUT}.",
        _PAPER_2,
        _RESHUFFLES,
        resubstitutes=True,
    ),
    "sulcal-selection": Protocol(
        "Paper 2: the nine strongest features chosen on all subjects, then a cross-validated SVM.",
        Recipe(select=Parametric(), classifier=Svm(), calibrate=False),
        _RESHUFFLES,
    ),
}


def chosen_protocols(audit: bool | Sequence[ProtocolName], cohort: Cohort) -> list[ProtocolName]:
    suited = [n for n, p in PROTOCOLS.items() if len(cohort.classes) == 2 or not p.two_classes]
    if isinstance(audit, bool):
        return suited if audit else []
    if unsuited := [name for name in audit if name not in suited]:
        raise InputError(
            f"The audit of {quoted(unsuited)} is for two classes, and the cohort has "
            f"{quoted(cohort.classes)}. Name two with `classes`."
        )
    return list(dict.fromkeys(audit))


@dataclass(frozen=True)
class Audit:
    cohort: Cohort
    name: ProtocolName
    seed: int

    @property
    def _protocol(self) -> Protocol:
        return PROTOCOLS[self.name]

    @cached_property
    def leak_free(self) -> Trials:
        protocol = self._protocol
        return Trials(self.cohort, [protocol.recipe], protocol.scheme, self.seed, stage="auditing")

    @cached_property
    def _leaky_parts(self) -> list[Part]:
        recipe, (n, m) = self._protocol.recipe, self.cohort.X.shape
        each = cost.fit_seconds(recipe, n, m) + 20 * cost.fit_seconds(recipe, n, 10)
        runs = runs_of(1 + SHUFFLES, each)
        return [Part("auditing", each * len(run), partial(self._run, run)) for run in runs]

    @property
    def parts(self) -> list[Part]:
        return [*self._leaky_parts, *self.leak_free.parts]

    def _run(self, numbers: range, progress: Progress) -> Arrays:
        cohort, figures = self.cohort, []
        shuffles = Shuffles(cohort.y, site_blocks(cohort, False), cohort.groups, self.seed)
        fold = Fold.of(cohort, self.seed)
        for number, y in zip(numbers, shuffles.labels(numbers), strict=True):
            figures.append(self._as_published(self._leaked(fold, y), shuffled=number > 0))
            progress(len(figures) / len(numbers))
        return {"figures": np.array(figures)}

    def _leaked(self, everyone: Fold, y: Ints) -> Cohort:
        """The cohort in the features that were made with all of its labels."""
        recipe = self._protocol.recipe
        inputs = everyone.fit(recipe, y[None]).network.inputs(everyone.training_rows(recipe))
        X = inputs.reshape(len(y), -1)
        return replace(self.cohort, X=X, y=y, features=tuple(map(str, range(X.shape[1]))))

    def _as_published(self, leaked: Cohort, shuffled: bool) -> float:
        protocol = self._protocol
        classifier = protocol.recipe.classifier
        recipe = Recipe(prepare=Prepare(scale=False), classifier=classifier, calibrate=False)
        repeats = protocol.scheme.repeats // (SHUFFLES if shuffled else 1)
        if protocol.resubstitutes:
            return float(np.mean([self._worst_case(leaked, recipe, r) for r in range(repeats)]))
        scheme = protocol.scheme.model_copy(update={"repeats": repeats})
        held_out = Trials(leaked, [recipe], scheme, self.seed).run()[0].held_out
        return float(np.mean(held_out.posteriors.argmax(axis=1) == held_out.y))

    def _worst_case(self, leaked: Cohort, recipe: Recipe, repeat: int) -> float:
        sample = leaked.take(Rub(balanced=True).rows(leaked, Stream.SPLITS.rng(self.seed, repeat)))
        fits, (n, d) = Fold.of(sample).fit(recipe, sample.y[None]), sample.X.shape
        error = float(np.mean(fits.posteriors(sample.X)[0].argmax(axis=1) != sample.y))
        if self.name == "sulcal-svm":
            return 1 - error - bounds.concentration_bound(n, d)
        weights = np.diff(fits.network.layers[0].weights[0])[:, 0] * fits.encoder.factor
        return 1 - error - bounds.pac_bayes_bound(error, float(weights @ weights), n, _DROPOUT)

    def finish(self, outputs: Outputs) -> AuditedProtocol:
        figures = np.concatenate([outputs[part]["figures"] for part in self._leaky_parts])
        low, high = np.percentile(figures[1:], [2.5, 97.5])
        leak_free = self.leak_free.finish(outputs)[0].held_out.estimate("accuracy")
        assert leak_free is not None
        return AuditedProtocol(
            protocol=self.name,
            description=self._protocol.description,
            published=figures[0],
            shuffled=Interval(value=figures[1:].mean(), low=low, high=high),
            shuffled_scores=figures[1:].tolist(),
            leak_free=leak_free,
        )

"""Calibration, conformal sets and the out-of-distribution flag of trained `auto` models.

Simulated cohorts of 60 and of 200, 52 of each: four from each population in
`benchmarks/geometries.py`. Every model answers for 1,500 fresh subjects. Calibration error is the
mean distance between predicted and observed over ten bins, class by class; the peer is the best of
the four in `benchmarks/peers.py` for that figure. Coverage is each class's mean over the cohorts,
at a nominal 90%; the lowest is shown. On the real tables a fifth is held out, five times.
"""

from collections.abc import Iterator

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedKFold

from benchmarks.default_model import TABLES, read_table
from benchmarks.geometries import NO_SUBTYPES, NOISE, OVERLAPPING, WELL_SEPARATED, Population
from benchmarks.harness import Row
from benchmarks.peers import peers
from neurogsp import Cohort, Model, train
from neurogsp.arrays import Floats, Ints, one_hot

POPULATIONS = [*(WELL_SEPARATED | OVERLAPPING | NO_SUBTYPES).values(), NOISE]


def _calibration_error(y: Ints, posteriors: Floats) -> float:
    bins = np.minimum(posteriors * 10, 9).astype(int) + 10 * np.arange(posteriors.shape[1])
    errors = np.bincount(bins.ravel(), (posteriors - one_hot(y, posteriors.shape[1])).ravel())
    return float(np.abs(errors).sum() / posteriors.size)


def _flagged(model: Model, X: Floats, rng: np.random.Generator) -> list[float]:
    """Ordinary subjects; a tenth of the features times ten; features shuffled."""
    tenth = rng.permuted(np.indices(X.shape)[1] < X.shape[1] / 10, axis=1)
    changed = (X, np.where(tenth, 10 * X, X), rng.permuted(X, axis=1))
    return [float(model.predict(rows).out_of_distribution.mean()) for rows in changed]


def _one_cohort(population: Population, n: int, seed: int) -> list[float]:
    rng = np.random.default_rng([n, seed])
    (X, y), (new_X, new_y) = population.draw(n, rng), population.draw(1500, rng)
    # Measured features are positive: these have a mean of five noise deviations.
    X, new_X = X + 5, new_X + 5
    model = train(Cohort.from_arrays(X, y))
    answers = [model.posteriors(new_X)]
    answers += [peer.fit(X, y).predict_proba(new_X) for peer in peers().values()]
    clinic = dict.fromkeys(model.classes, 0.02) | {"0": 1.02 - 0.02 * len(model.classes)}
    coverage = [
        sets[new_y == c, c].mean() if c < len(model.classes) else np.nan
        for sets in (model.predict(new_X, prevalence=p).prediction_set for p in (None, clinic))
        for c in range(3)
    ]
    return [
        *(_calibration_error(new_y, p) for p in answers),
        *coverage,
        *_flagged(model, new_X, rng),
    ]


def _flag_rows(where: str, flagged: Floats) -> Iterator[Row]:
    ordinary, scaled, shuffled = flagged.mean(axis=0)
    yield Row(
        f"{where}: ordinary subjects flagged",
        f"{ordinary:.1%}",
        target="2% at most",
        met=ordinary <= 0.02,
    )
    yield Row(
        f"{where}: a tenth scaled by ten, flagged",
        f"{scaled:.1%}",
        target="99%",
        met=scaled >= 0.99,
    )
    if where == "real tables":  # Shuffling independent simulated features changes nothing.
        yield Row(f"{where}: shuffled features flagged", f"{shuffled:.1%}")


def run() -> Iterator[Row]:
    for n in (60, 200):
        cohorts = enumerate(POPULATIONS * 4)
        found = np.array(Parallel(2)(delayed(_one_cohort)(p, n, seed) for seed, p in cohorts))
        for name, percentile in (("median", 50), ("90th percentile", 90)):
            ours, *others = np.percentile(found[:, :5], percentile, axis=0)
            peer = f"{list(peers())[int(np.argmin(others))]} {min(others):.3f}"
            what = f"{n} subjects: calibration error, {name}"
            yield Row(what, f"{ours:.3f}", peer, target="no worse", met=ours <= min(others))
        for name, columns in (("coverage", slice(5, 8)), ("with `prevalence`", slice(8, 11))):
            lowest = np.nanmean(found[:, columns], axis=0).min()
            yield Row(f"{n} subjects: {name}", f"{lowest:.1%}", target="88%", met=lowest >= 0.88)
        yield from _flag_rows(f"{n} subjects", found[:, 11:])
    rng = np.random.default_rng(0)
    flagged = [
        _flagged(train(Cohort.from_arrays(X[seen], y[seen])), X[held_out], rng)
        for X, y in map(read_table, TABLES)
        for seen, held_out in StratifiedKFold(shuffle=True, random_state=0).split(X, y)
    ]
    yield from _flag_rows("real tables", np.array(flagged))

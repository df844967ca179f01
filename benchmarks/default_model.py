"""The `auto` recipe against four scikit-learn pipelines (`benchmarks/peers.py`), on the same rows.

Real tables: stratified 5-fold cross-validation, three times; cells are log-loss / macro AUC, and
times are medians of the library's `fit` with one BLAS thread. Simulated populations
(`benchmarks/geometries.py`): six cohorts of 200, each scored on 2,000 fresh subjects. The peer is
the best of the four. "Gap" is the share of the distance from it to the Bayes posterior's log-loss
that `auto` closes. The populations were fixed before tuning; the folds and cohorts here are other
ones than those used in tuning.
"""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.geometries import NO_SUBTYPES, NOISE, OVERLAPPING, WELL_SEPARATED, Population
from benchmarks.harness import SHARED_DATA, Row, speedup
from benchmarks.peers import LOGISTIC, peers
from neurogsp import RecipeClassifier
from neurogsp.arrays import Floats, Ints, one_hot

TABLES = ("cnp-mriqc", "cnp-cognitive", "cnp-traits", "mlsp2014", "lymphoma")
Split = tuple[Floats, Ints, Floats, Ints]


def read_table(name: str) -> tuple[Floats, Ints]:
    table = pd.read_csv(SHARED_DATA / "tables" / f"{name}.csv")
    others = ["subject_id", "diagnosis", "site", "age", "sex"]
    X = table.drop(columns=others, errors="ignore").to_numpy(float)
    return X, np.unique(table.diagnosis, return_inverse=True)[1]


def _score(estimators: dict[str, Any], split: Split) -> list[tuple[float, float, float]]:
    X, y, new_X, new_y = split
    scores = []
    for estimator in estimators.values():
        start = time.perf_counter()
        estimator.fit(X, y)
        spent, posteriors = time.perf_counter() - start, estimator.predict_proba(new_X)
        auc = roc_auc_score(one_hot(new_y, y.max() + 1), posteriors)
        scores.append((log_loss(new_y, posteriors), auc, spent))
    return scores


def _compare(rivals: dict[str, Any], splits: Iterable[Split]) -> dict[str, Floats]:
    """Mean log-loss, mean AUC and median seconds."""
    estimators = {"auto": RecipeClassifier(), "frequencies": DummyClassifier(), **rivals}
    found = np.array(Parallel(2)(delayed(_score)(estimators, split) for split in splits))
    summary = np.column_stack([found[..., :2].mean(axis=0), np.median(found[..., 2], axis=0)])
    return dict(zip(estimators, summary, strict=True))


def _cell(scores: Floats) -> str:
    return f"{scores[0]:.3f} / {scores[1]:.3f}"


def _real_tables() -> Iterator[Row]:
    results, rivals = [], peers()
    for name in TABLES:
        X, y = read_table(name)
        folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=2027).split(X, y)
        results.append(found := _compare(rivals, ((X[a], y[a], X[b], y[b]) for a, b in folds)))
        excess = found["auto"][0] - found["frequencies"][0]
        others = "; ".join(f"{peer} {_cell(found[peer])}" for peer in rivals)
        against = f"{excess:+.3f} against the class frequencies"
        yield Row(name, _cell(found["auto"]), others, against, "+0.02 at most", excess <= 0.02)
        yield speedup(f"{name}: fit", found["auto"][2], found[LOGISTIC][2], LOGISTIC, 5)
    mean = {name: np.mean([found[name] for found in results], axis=0) for name in results[0]}
    ours, best = mean["auto"], min(rivals, key=lambda peer: mean[peer][0])
    gain, lead = 1 - ours[0] / mean[best][0], ours[1] - max(mean[peer][1] for peer in rivals)
    peer = f"{best} {_cell(mean[best])}"
    yield Row("mean log-loss", _cell(ours), peer, f"{gain:.1%} lower", "1% lower", gain >= 0.01)
    yield Row(
        "mean AUC, against the highest",
        measured=f"{lead:+.4f}",
        ours=f"{ours[1]:.3f}",
        target="no lower",
        met=lead >= 0,
    )


def _cohorts(population: Population, n: int = 200, count: int = 6) -> list[Split]:
    rng = np.random.default_rng(2027)
    return [(*population.draw(n, rng), *population.draw(2000, rng)) for _ in range(count)]


def _subtypes() -> Iterator[Row]:
    for name, population in (WELL_SEPARATED | OVERLAPPING).items():
        splits = _cohorts(population)
        found = _compare(peers(), splits)
        ours, best = found["auto"][0], min(peers(), key=lambda peer: found[peer][0])
        bayes = np.mean([log_loss(y, population.bayes(X)) for _, _, X, y in splits])
        gap, share = (found[best][0] - ours) / (found[best][0] - bayes), ours / found[best][0]
        apart = name in WELL_SEPARATED
        yield Row(
            f"simulated: {name}",
            f"{ours:.3f}",
            f"{best} {found[best][0]:.3f}; Bayes {bayes:.3f}",
            f"gap {gap:.0%}, {share:.2f} of the peer's loss",
            "gap 50%" + apart * ", 0.5 of the loss",
            gap >= 0.5 and (share <= 0.5 or not apart),
        )


def run() -> Iterator[Row]:
    yield from _real_tables()
    yield from _subtypes()
    for name, population in NO_SUBTYPES.items():
        found = _compare({LOGISTIC: peers()[LOGISTIC]}, _cohorts(population))
        ours, theirs = found["auto"][0], found[LOGISTIC][0]
        yield Row(
            f"simulated, no subtypes: {name}",
            f"{ours:.3f}",
            f"{LOGISTIC} {theirs:.3f}",
            f"{ours / theirs - 1:+.1%}",
            "+2% at most",
            ours <= 1.02 * theirs,
        )
    for n in (30, 60, 200):
        found = _compare({}, _cohorts(NOISE, n, 100))
        ours, chance = found["auto"][0], found["frequencies"][0]
        yield Row(
            f"simulated noise, 100 cohorts of {n}",
            f"{ours:.3f}",
            f"class frequencies {chance:.3f}",
            f"{ours - chance:+.3f}",
            "+0.02 at most",
            ours - chance <= 0.02,
        )

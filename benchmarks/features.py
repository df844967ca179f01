"""Feature analysis, and the permutation test of PLS + SVM, on simulated cohorts.

Jobs are timed over HTTP from submission to result on two warm workers. A feature analysis has 1,000
shuffles of both the tests and SAM. Its peer does less: SciPy's `permutation_test` of the largest
Welch statistic alone, in one process and without HTTP, timed on fewer shuffles and scaled.
The peer of the permutation test is `permutation_test_score` on two warm
processes with 10 folds of scaling, PLS to 4 and a balanced linear SVC, also timed on fewer
permutations; against the preset, which calibrates, it is wrapped in `CalibratedClassifierCV`.
Memory is the largest peak resident size of any of the server's processes.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import Row, duration, seconds, speedup
from benchmarks.validation_cohorts import smoothed_maps
from benchmarks.validation_speed import PEER, PERMUTATIONS, WORKERS, Service, peer_seconds, service
from neurogsp.analysis.features import analyse_features
from neurogsp.arrays import Floats, Ints
from neurogsp.cohort import Cohort
from neurogsp.simulate import simulate_cohort

SULCAL = {"HC": 56, "SC": 58}
UNCALIBRATED = {
    "reduce": {"method": "pls", "components": 4},
    "classifier": {"method": "svm"},
    "calibrate": False,
}


class PlsScores(PLSRegression):  # type: ignore[misc]
    """`PLSRegression.fit_transform` returns the labels' scores too, which breaks a pipeline."""

    def fit_transform(self, X: Floats, y: Floats) -> Any:
        return self.fit(X, y).transform(X)


def run() -> Iterator[Row]:
    sulcal = simulate_cohort(SULCAL)
    with service(WORKERS) as two:
        yield from _pls_and_svm(two, sulcal)
        dataset = two.upload(sulcal)
        for _ in range(2 * WORKERS):
            _job_seconds(two, dataset)
        yield _analysis(two, sulcal, 200)
        yield _analysis(two, simulate_cohort({name: 10 * n for name, n in SULCAL.items()}), 50)
        yield _analysis(two, simulate_cohort(SULCAL, 1470), 50)
        took = _job_seconds(two, two.upload(smoothed_maps(effect=1.0)))
        what = "Feature analysis, 60 x 130,560, three classes"
        yield Row(what, duration(took), "", duration(took), "60 s", took < 60)
        yield Row("Its memory, each process", f"{two.peak_bytes() / 1e6:.0f} MB")
    took = seconds(lambda: analyse_features(sulcal))
    yield Row("Feature analysis, 114 x 147, library", duration(took))


def _pls_and_svm(two: Service, cohort: Cohort) -> Iterator[Row]:
    svc, dataset = SVC(kernel="linear", class_weight="balanced"), two.upload(cohort)
    plain = make_pipeline(StandardScaler(), PlsScores(4, scale=False), svc)
    calibrated = CalibratedClassifierCV(plain, ensemble=False)
    for what, recipe, peer, count in (
        ("PLS + SVM", UNCALIBRATED, plain, 100),
        ("`sulcal-svm`", "sulcal-svm", calibrated, 20),
    ):
        ours_s, peer_s = two.time(dataset, recipe), PERMUTATIONS * peer_seconds(peer, cohort, count)
        yield speedup(f"1,000 permutations of {what}, 114 x 147", ours_s, peer_s, PEER, 3)


def _job_seconds(two: Service, dataset: str) -> float:
    return seconds(partial(two.client.analyse_features, dataset), 1)


def _analysis(two: Service, cohort: Cohort, peer_shuffles: int) -> Row:
    def largest_t(a: Ints, b: Ints, axis: int) -> Any:
        t = stats.ttest_ind(cohort.X[a], cohort.X[b], equal_var=False, axis=-2).statistic
        return np.abs(t).max(axis=-1)

    rows = [np.flatnonzero(cohort.y == c) for c in (0, 1)]
    settings = {"n_resamples": peer_shuffles, "batch": 25, "vectorized": True}
    peer = seconds(lambda: stats.permutation_test(rows, largest_t, **settings))
    what = "Feature analysis, {:,} x {:,}".format(*cohort.X.shape)
    ours = seconds(partial(two.client.analyse_features, two.upload(cohort)))
    return speedup(what, ours, peer * PERMUTATIONS / peer_shuffles, "SciPy")

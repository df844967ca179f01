import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurogsp import GSPClassifier, InputError, RecipeClassifier
from neurogsp.gsp import ppms, search
from neurogsp.gsp.kernel import descend
from neurogsp.gsp.learning import as_network


def posteriors(weights, x):
    """Eq. 4-6, from a list of (M_i, d + 1) weights."""
    exponentials = [np.exp(w @ np.append(x, 1)) for w in weights]
    total = sum(e.sum() for e in exponentials)
    return [e / total for e in exponentials]


def eq_11(weights, x, label, rate, decay):
    updated = []
    for i, (w, y_ij) in enumerate(zip(weights, posteriors(weights, x), strict=True)):
        y_i, penalty = y_ij.sum(), 2 * decay * w * np.append(np.ones(len(x)), 0)
        updated.append(w + rate * (np.outer(y_ij / y_i * ((i == label) - y_i), [*x, 1]) - penalty))
    return updated


def ragged(weights, counts):
    return [w[:count].astype(float) for w, count in zip(weights, counts, strict=True)]


def problem(seed, n_labels, n_networks, n_classes, d, shared):
    rng = np.random.default_rng(seed)
    weights = rng.normal(0, 0.5, (n_labels, n_networks, n_classes, 4, d + 1)).astype(np.float32)
    counts = rng.integers(1, 5, (n_labels, n_networks, n_classes))
    rows = rng.normal(size=(1 if shared else n_labels, 12, d))
    return weights, counts, rows, rng.integers(n_classes, size=(n_labels, 12))


@given(
    st.integers(0, 1000),
    st.integers(1, 3),
    st.integers(1, 7),
    st.integers(2, 5),
    st.integers(1, 6),
    st.booleans(),
)
def test_kernel_is_eq_11(seed, n_labels, n_networks, n_classes, d, shared):
    weights, counts, rows, labels = problem(seed, n_labels, n_networks, n_classes, d, shared)
    start, order, rates = weights.copy(), np.arange(24) % 12, 0.3 / (1 + np.arange(24) / 25)
    descend(weights, counts, rows, labels, order, rates, 0.05)
    for b, a in np.ndindex(n_labels, n_networks):
        expected = ragged(start[b, a], counts[b, a])
        for i, rate in zip(order, rates, strict=True):
            expected = eq_11(expected, rows[0 if shared else b, i], labels[b, i], rate, 0.05)
        found = np.vstack(ragged(weights[b, a], counts[b, a]))
        np.testing.assert_allclose(found, np.vstack(expected), atol=5e-5)


def test_a_step_is_the_gradient_of_the_cross_entropy():
    weights, counts, rows, labels = problem(3, 1, 1, 3, 4, True)
    start = ragged(weights[0, 0], counts[0, 0])
    descend(weights, counts, rows, labels, np.array([0]), np.array([1.0]), 0.0)
    for i, w in enumerate(start):
        for place in np.ndindex(w.shape):
            losses = []
            for nudge in (1e-6, -2e-6):
                w[place] += nudge
                losses.append(-np.log(posteriors(start, rows[0, 0])[labels[0, 0]].sum()))
            w[place] += 1e-6
            slope = (losses[0] - losses[1]) / 2e-6
            assert w[place] - weights[0, 0, i][place] == pytest.approx(slope, abs=1e-5)


def test_the_network_is_eq_4_to_6():
    weights, counts, rows, _ = problem(4, 1, 1, 3, 4, True)
    own = ragged(weights[0, 0], counts[0, 0])
    expected = [[y.sum() for y in posteriors(own, x)] for x in rows[0]]
    network = as_network(weights[0], counts[0])
    np.testing.assert_allclose(network.posteriors(rows)[0], expected)
    np.testing.assert_allclose(network.compact().posteriors(rows)[0], expected)
    assert network.subclass_counts.tolist() == counts[0].tolist()


def test_a_lane_does_not_depend_on_its_neighbours():
    weights, counts, rows, labels = problem(5, 1, 20, 3, 4, True)
    alone, order, rates = weights[:, 7:8].copy(), np.arange(600) % 12, np.full(600, 0.2)
    descend(weights, counts, rows, labels, order, rates, 0.0)
    descend(alone, counts[:, 7:8], rows, labels, order, rates, 0.0)
    assert np.array_equal(alone[0, 0], weights[0, 7])


def test_a_class_whose_output_underflows_still_learns():
    weights = np.array([[[[[300.0, 0], [299, 0]], [[-300, 0], [-301, 0]]]]], np.float32)
    one = np.ones((1, 1, 1))
    descend(weights, np.full((1, 1, 2), 2), one, np.array([[1]]), np.array([0]), one[0, 0], 0.0)
    np.testing.assert_allclose(weights[0, 0, 1, :, 1], softmax([0, -1]), rtol=1e-5)


def test_one_subclass_is_multinomial_logistic_regression():
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    expected = LogisticRegression(C=1, tol=1e-10, max_iter=1000).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(GSPClassifier().fit(X, y).predict_proba(X), expected, atol=0.01)
    longer = GSPClassifier(epochs=3000).fit(X, y)
    np.testing.assert_allclose(longer.predict_proba(X), expected, atol=3e-3)


def opposite_subtypes(n, seed):
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    X = rng.normal(size=(n, 3))
    X[y == 1, 0] += 5
    X[y == 2, 1] += rng.choice([-5, 5], (y == 2).sum())
    return X, y


@pytest.mark.parametrize("machine", ["cv", "aic", "mdl", "ppms"])
def test_every_machine_finds_the_subtypes(machine):
    X, y = opposite_subtypes(240, 0)
    lighter = {"complexity": 0.005} if machine == "cv" else {}
    fitted = GSPClassifier(machine=machine, **lighter).fit(X, y)
    assert fitted.subclasses_[2] >= 2
    assert fitted.score(*opposite_subtypes(900, 1)) > 0.93
    assert GSPClassifier().fit(X, y).score(*opposite_subtypes(900, 1)) < 0.85


def test_the_search_is_whole_for_three_classes_and_bounded_for_more():
    assert len({tuple(a) for a in search.architectures(3, 4, 0)}) == 64
    many = search.architectures(10, 4, 0).tolist()
    assert len(many) == 64
    assert [1] * 10 in many
    assert [1] * 9 + [3] in many


def test_complexity_is_eq_10():
    weights, counts = np.ones((1, 1, 2, 3, 5)), np.array([[[1, 3]]])
    costs = {
        m: search.complexity(m, weights, counts, np.array([4]), 40) for m in ("cv", "aic", "mdl")
    }
    assert costs == pytest.approx({"cv": 16, "aic": 20 / 40, "mdl": 20 * np.log(40) / 40})


@pytest.mark.parametrize(
    ("second", "confidence", "count"),
    [([0, -9], 1.0, 1), ([0.01, 0], 1.0, 1), ([5, 0], 0.5, 3), ([5, 0], 1.0, 2)],
    ids=["prune", "merge", "split", "keep"],
)
def test_ppms_changes_keep_the_posteriors(second, confidence, count):
    rows, labels = np.linspace(-1, 1, 20)[None, :, None], np.zeros((1, 20), np.int64)
    weights, counts = np.zeros((1, 1, 2, 4, 2), np.float32), np.array([[[2, 1]]])
    weights[0, 0, 0, 1] = second
    before = as_network(weights[0], counts[0])
    outputs, limits = before.outputs(rows).reshape(1, 20, 2, 4), np.array([[0.09, 0.25, 0.1]])
    nudges = np.full((1, 2, 4, 1), 0.01, np.float32)
    ppms.restructure(
        weights, counts, outputs, np.full((1, 20, 2), confidence), labels, limits, nudges
    )
    assert counts.tolist() == [[[count, 1]]]
    after = as_network(weights[0], counts[0])
    np.testing.assert_allclose(after.posteriors(rows), before.posteriors(rows), atol=1e-3)


def test_partial_fit_goes_on_where_it_stopped():
    X, y = opposite_subtypes(900, 2)
    stream = GSPClassifier((1, 1, 2), weight_decay=0.001).partial_fit(X[:30], y[:30], [0, 1, 2])
    early = log_loss(y, stream.predict_proba(X))
    pieces = GSPClassifier((1, 1, 2), weight_decay=0.001).partial_fit(X[:30], y[:30], [0, 1, 2])
    stream.partial_fit(X[30:], y[30:])
    pieces.partial_fit(X[30:400], y[30:400]).partial_fit(X[400:], y[400:])
    assert np.array_equal(stream.weights_, pieces.weights_)
    assert log_loss(y, stream.predict_proba(X)) < early / 2
    with pytest.raises(InputError, match="'7' are not among"):
        stream.partial_fit(X[:1], [7])


def test_subclass_counts_must_match_the_classes():
    with pytest.raises(InputError, match="2 counts for 3 classes"):
        GSPClassifier((1, 2)).fit(*opposite_subtypes(30, 0))


@parametrize_with_checks([GSPClassifier(), GSPClassifier(machine="ppms"), RecipeClassifier()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)

"""Linear candidates for signal spread over many features: ridge regression on class indicators.

With the rows' singular vectors known, each penalty's fit and its leave-one-group-out scores are
matrix products. The decomposition has not seen the labels, so all label vectors share it.
"""

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.auto.blend import LinearScores, blend
from neurogsp.auto.spectrum import Spectrum

PENALTIES = np.array([0.01, 0.03, 0.08, 0.2, 0.5, 1, 2, 5, 20])
"""In units of the mean squared singular value."""
_ROWS_AN_ENTRY = 5


class Ridge:
    def __init__(self, spectrum: Spectrum, groups: Ints | None) -> None:
        self.spectrum, self.groups = spectrum, groups
        left, squares, n = spectrum.left, spectrum.squares, len(spectrum.left)
        # Only a large cohort can tell the directions of least variance from noise.
        penalties = np.append(min(PENALTIES[0], 2 / n), PENALTIES[1:])
        self.passed = squares / (squares + penalties[:, None] * squares.mean())
        self.leverage = self.passed @ (left**2).T + 1 / n
        self.families = [(rows, self._inverse(rows)) for rows in _families(groups)]

    def _inverse(self, rows: Ints) -> Floats:
        """(P, g, g) turns a group's residuals into those of a fit without the group."""
        left, n = self.spectrum.left[rows], len(self.spectrum.left)
        blocks = [np.eye(len(rows)) - 1 / n - (left * own) @ left.T for own in self.passed]
        return np.linalg.inv(np.array(blocks) + 1e-12 * np.eye(len(rows)))

    def fit(self, indicators: Floats, labels: Ints, trusts: Floats) -> LinearScores:
        prior = indicators.mean(axis=1, keepdims=True)
        targets = indicators - prior
        along = self.spectrum.left.T @ targets
        scores = self.left_out_scores(targets, along) * trusts
        mixings = _mixings(targets, scores, prior)
        n_labels, n, n_classes = targets.shape
        mixed = (scores[:, :, None] @ mixings).reshape(n_labels, -1, n, n_classes)
        blended = blend(mixed, labels, self.groups)
        mixing = (blended.factors.reshape(*mixings.shape[:3], 1, 1) * mixings).sum(axis=2)
        gains = self.passed / np.sqrt(self.spectrum.squares)
        weights = (gains[..., None] * (along[:, None] @ mixing)).sum(axis=1)
        return LinearScores(self.spectrum.in_features(weights), blended.offset, blended.scores)

    def left_out_scores(self, targets: Floats, along: Floats) -> Floats:
        """(B, P, n, C), less the intercept, whose change would give the left-out label away."""
        n = targets.shape[1]
        residuals = targets[:, None] - self.spectrum.left @ (
            self.passed[..., None] * along[:, None]
        )
        scores: Floats = (
            targets[:, None] * (n / (n - 1)) - residuals / (1 - self.leverage)[..., None]
        )
        for rows, inverse in self.families:
            others_mean = -targets[:, rows].sum(axis=1, keepdims=True) / max(n - len(rows), 1)
            centred = (targets[:, rows] - others_mean)[:, None]
            scores[:, :, rows] = centred - inverse @ residuals[:, :, rows]
        return scores


def _mixings(targets: Floats, scores: Floats, prior: Floats) -> Floats:
    """(B, P, 1 or 2, C, C): take the scores as they are, or as a discriminant analysis would.

    Regression squeezes a small class's score, and contrasts that it predicts well. The second
    form undoes both, which with two classes is only a change of temperature. It is fitted to the
    scores that it is then judged on, so it takes many subjects for each of its entries.
    """
    n, n_classes = targets.shape[1:]
    same = np.broadcast_to(np.eye(n_classes), (*scores.shape[:2], 1, n_classes, n_classes))
    if n_classes == 2 or n < _ROWS_AN_ENTRY * n_classes**2:
        return same
    root = np.sqrt(np.maximum(prior, 1 / n))[:, None]
    sizes = root * root.swapaxes(2, 3)
    explained = targets.swapaxes(1, 2)[:, None] @ scores / (n * sizes)
    shares, contrasts = np.linalg.eigh((explained + explained.swapaxes(2, 3)) / 2)
    stretched = contrasts / (1 - np.clip(shares, 0, 0.9))[:, :, None] @ contrasts.swapaxes(2, 3)
    return np.concatenate([same, (stretched / sizes)[:, :, None]], axis=2)


def _families(groups: Ints | None) -> list[Ints]:
    if groups is None:
        return []
    order = np.argsort(groups, kind="stable")
    families = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return [rows for rows in families if len(rows) > 1]

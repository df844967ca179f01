"""Kernel SHAP (paper 2, eq. 8).

A coalition's worth is the posterior with the subject's values for its features and a background
row's for the others, averaged over the background. Every model begins with an affine layer, so a
coalition is scored by adding up its members' moves in that layer's few outputs.

Few features are enumerated exactly. Otherwise coalitions are drawn with their complements, and
the regression has two stages. The first fits one slope per output of the layer, which accounts
for nearly all of the worth with very few unknowns. The second is the usual Shapley-kernel
regression, on what the first left over, shrunk by its sampling noise. Of thousands of features, the
weaker ones enter coalitions in pools, and each still gets its own value from the first stage.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.compiled import kernel
from neurogsp.explain.first_layer import FirstLayer
from neurogsp.network import Network

MOST_ENUMERATED = 12
_SINGLES, _POOLS = 192, 64
_PAIRS, _PAIRS_TIMES_PLAYERS = 1024, 150_000
"""Coalitions drawn, each scored with its complement: this many, or more where they are cheap."""


class KernelShap:
    def __init__(self, network: Network, background: Floats, shares: Floats, seed: int = 0) -> None:
        """`background` is (g, m) encoded rows, and `shares` their weights."""
        self._layer = layer = FirstLayer(network)
        self._background, self._shares, self._seed = layer.powers(background), shares, seed
        self._start = (self._background @ layer.weights).sum(axis=0) + layer.bias
        self._reach = np.square(layer.weights).sum(axis=2)
        self.baseline: Floats = shares @ layer.posteriors(self._start)

    def __call__(self, encoded: Floats) -> Floats:
        """(C, m) values for one encoded subject; they add up from `baseline` to its posterior."""
        columns, weights = self._layer.columns, self._layer.weights
        gaps = self._layer.powers(encoded[None]) - self._background
        values = np.zeros((len(self.baseline), len(encoded)))
        if len(columns) > _SINGLES + _POOLS:
            values[:, columns] = self._pooled(gaps).T
        elif len(columns) > MOST_ENUMERATED:
            slopes, rest = self._regress(_moves(gaps, weights))
            values[:, columns] = (self._along_slopes(gaps, slopes) + rest).T
        elif len(columns):
            values[:, columns] = self._enumerate(_moves(gaps, weights)).T
        return values

    def _enumerate(self, moves: Floats) -> Floats:
        """`moves` is (background rows, players, outputs); the result is (players, C)."""
        members, credit = _all_coalitions(moves.shape[1])
        worth = self._layer.posteriors(self._start[:, None] + members @ moves)
        return credit @ np.tensordot(self._shares, worth, 1)

    def _regress(self, moves: Floats) -> tuple[Floats, Floats]:
        """Slopes (background rows, outputs, C), and each player's value beyond them."""
        n_rows, n_players, n_outputs = moves.shape
        pairs = max(_PAIRS, _PAIRS_TIMES_PLAYERS // n_players)
        per_row = max(pairs // n_rows, 4 * min(n_players, n_outputs))
        draw = _draw(n_players, n_rows, per_row, self._seed)
        # Half the difference between a coalition and its complement keeps all that eq. 8 needs.
        swing = np.empty((n_rows, 1 + per_row, n_outputs))
        swing[:, 0], swing[:, 1:] = moves.sum(axis=1) / 2, draw.centred @ moves.astype(np.float32)
        middle = self._start[:, None] + swing[:, :1]
        odd = (self._layer.posteriors(middle + swing) - self._layer.posteriors(middle - swing)) / 2

        weighted = (swing[:, 1:] * draw.weights).mT
        normal = weighted @ swing[:, 1:]
        ridge = 1e-9 * np.trace(normal, axis1=1, axis2=2)[:, None, None] + 1e-30
        slopes = np.linalg.solve(normal + ridge * np.eye(n_outputs), weighted @ odd[:, 1:])

        shares = self._shares[:, None, None]
        left = shares * (odd - swing @ slopes)
        gap = 2 * left[:, :1]
        left = (left[:, 1:] - draw.excess * gap / n_players).reshape(-1, left.shape[2]) * n_rows
        rest = (draw.solver @ left.astype(np.float32)).astype(np.float64)
        rest += (gap.sum(axis=0) - rest.sum(axis=0)) / n_players
        size = np.einsum("bpu,bpu->p", moves, moves)
        return shares * slopes, _shrunk(rest, draw.leverage @ left**2, size)

    def _along_slopes(self, gaps: Floats, slopes: Floats) -> Floats:
        per_output = gaps.mT @ slopes.reshape(len(slopes), -1)
        per_output = per_output.reshape(*self._layer.weights.shape, -1)
        return np.asarray(np.einsum("tju,tjuc->jc", self._layer.weights, per_output))

    def _pooled(self, gaps: Floats) -> Floats:
        weights = self._layer.weights
        size = np.sum(np.einsum("tbj,tbj->tj", gaps, gaps) * self._reach, axis=0) + 1e-300
        singles = np.argpartition(size, -_SINGLES)[-_SINGLES:]
        own = _moves(gaps[..., singles], weights[:, singles])
        # Neighbours, which move together in an image, go to different pools.
        pool_of = np.arange(len(size)) % _POOLS
        pooled = _pool_moves(gaps, weights, pool_of)
        np.subtract.at(pooled.swapaxes(0, 1), pool_of[singles], own.swapaxes(0, 1))
        slopes, rest = self._regress(np.concatenate([own, pooled], axis=1))
        size[singles] = 1e-300
        share = size / np.bincount(pool_of, size)[pool_of]
        values = self._along_slopes(gaps, slopes)
        values += share[:, None] * rest[_SINGLES:][pool_of]
        values[singles] += rest[:_SINGLES]
        return values


@kernel
def _pool_moves(gaps: Floats, weights: Floats, pool_of: Ints) -> Floats:
    moves = np.zeros((gaps.shape[1], _POOLS, weights.shape[2]))
    for t in range(len(gaps)):
        for b in range(gaps.shape[1]):
            for j in range(gaps.shape[2]):
                gap, pool = gaps[t, b, j], pool_of[j]
                for u in range(weights.shape[2]):
                    moves[b, pool, u] += gap * weights[t, j, u]
    return moves


def _moves(gaps: Floats, weights: Floats) -> Floats:
    """(background rows, features, outputs): what putting in the subject's value adds."""
    return np.asarray((gaps.transpose(2, 1, 0) @ weights.transpose(1, 0, 2)).transpose(1, 0, 2))


def _shrunk(rest: Floats, noise: Floats, size: Floats) -> Floats:
    """Keep of each player's correction what stands above the sampling variance `noise`.

    A true correction's variance is taken to grow with `size`, the player's squared move. The
    corrections keep their sum.
    """
    share = (size[:, None] + 1e-300) / (size + 1e-300).sum()
    signal = share * max(np.sum(rest**2 - noise, axis=0).mean(), 0)
    trust = signal / (signal + noise.mean() + 1e-300) + 1e-9 * share
    return np.asarray(trust * rest + trust / trust.sum() * np.sum((1 - trust) * rest, axis=0))


@lru_cache(MOST_ENUMERATED)
def _all_coalitions(n_players: int) -> tuple[Floats, Floats]:
    """Every coalition's members, and eq. 8 as a matrix that acts on their worths."""
    members = (np.arange(2**n_players)[:, None] >> np.arange(n_players)) & 1
    by_size = np.array([1 / (n_players * comb(n_players - 1, s)) for s in range(n_players)])
    others = members.sum(axis=1, keepdims=True) - members
    return members.astype(np.float64), ((2 * members - 1) * by_size[others]).T


@dataclass(frozen=True)
class _Draw:
    """Coalitions, other ones for each background row, and their regression solved in advance."""

    centred: Floats
    """(rows, draws, players): a half for a member, else minus a half."""
    excess: Floats
    """(rows, draws, 1): the size, less half of the players."""
    weights: Floats
    """(rows, draws, 1)"""
    solver: Floats
    """(players, rows * draws) gives values that sum to zero."""
    leverage: Floats
    """(rows * draws,) turns squared residuals into a value's mean sampling variance."""


@lru_cache(8)
def _draw(n_players: int, n_rows: int, per_row: int, seed: int) -> _Draw:
    rng = np.random.default_rng(seed)
    spaced = (np.arange(per_row) + rng.random((n_rows, 1))) / per_row
    sizes = 1 + (spaced[..., None] * (n_players - 1)).astype(np.int64)
    # Every size is drawn equally often, so a size's whole kernel weight goes on each draw.
    weights = 1 / (sizes * (n_players - sizes))
    members = rng.permuted(np.arange(n_players) < sizes, axis=2)
    design = (members - sizes / n_players).reshape(-1, n_players)
    weighted = design.T * weights.ravel()
    solver = np.linalg.inv(weighted @ design + 1 / n_players) @ weighted
    # Single precision is far finer than the sampling, and these two are read for every subject.
    centred, leverage = (members - 0.5).astype(np.float32), np.mean(solver**2, axis=0)
    return _Draw(centred, sizes - n_players / 2, weights, solver.astype(np.float32), leverage)

"""Training the 64 architectures on 40 simulated subjects and 10 inputs, for the shipped epochs.

The peers are eq. 11 as a scalar numba loop and as a NumPy loop, from the same starting weights and
in the same order. The NumPy loop is timed on every eighth architecture and scaled up.
"""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.harness import Row, seconds, speedup
from neurogsp.arrays import Floats, Ints
from neurogsp.compiled import kernel
from neurogsp.gsp.kernel import descend
from neurogsp.gsp.search import cross_entropy
from neurogsp.simulate import simulate_cohort
from neurogsp.steps.base import Task
from neurogsp.steps.gsp import Gsp, Learner

DECAY = 0.08
Loop = Callable[[Floats, Ints, Floats, Ints, Ints, Floats], None]


def numpy_loop(w: Floats, of: Ints, rows: Floats, y: Ints, order: Ints, rates: Floats) -> None:
    for i, rate in zip(order, rates, strict=True):
        outputs = w @ rows[i]
        units = np.exp(outputs - outputs.max())
        units /= units.sum()
        classes = np.bincount(of, units)[of]
        w[:, :-1] *= 1 - 2 * DECAY * rate
        w += np.outer(rate * units / classes * ((of == y[i]) - classes), rows[i])


@kernel
def scalar_loop(w: Floats, of: Ints, rows: Floats, y: Ints, order: Ints, rates: Floats) -> None:
    units, classes = np.empty(len(w)), np.empty(of[-1] + 1)
    for t in range(len(order)):
        i, top, total, keep = order[t], -np.inf, 0.0, 1 - 2 * DECAY * rates[t]
        for u in range(len(w)):
            output = 0.0
            for k in range(w.shape[1]):
                output += w[u, k] * rows[i, k]
            units[u], top = output, max(top, output)
        classes[:] = 0
        for u in range(len(w)):
            units[u] = np.exp(units[u] - top)
            classes[of[u]] += units[u]
            total += units[u]
        for u in range(len(w)):
            pull = rates[t] * units[u] * ((of[u] == y[i]) / classes[of[u]] - 1 / total)
            for k in range(w.shape[1] - 1):
                w[u, k] = keep * w[u, k] + pull * rows[i, k]
            w[u, -1] += pull


def run() -> Iterator[Row]:
    cohort = simulate_cohort({"HC": 21, "BI": 12, "SC": 17}, 10, effect=2)
    rows, labels = ((cohort.X - cohort.X.mean(0)) / cohort.X.std(0))[None], cohort.y[None]
    learner = Learner(Gsp(machine="cv"), rows, Task(3))
    (start, counts), order, rates = learner.start(1), learner.schedule.order, learner.schedule.rates
    with_bias = np.column_stack([rows[0], np.ones(50)])
    trained = {"ours": start.copy(), "scalar": start.copy(), "numpy": start.copy()}

    def side_by_side() -> None:
        trained["ours"] = start.copy()
        descend(trained["ours"], counts, rows, labels, order, rates, DECAY)

    def one_by_one(name: str, loop: Loop, every: int) -> None:
        for a in range(3 % every, 64, every):
            used = np.arange(4) < counts[0, a, :, None]
            w = start[0, a][used].astype(np.float64)
            loop(w, np.repeat(np.arange(3), counts[0, a]), with_bias, cohort.y, order, rates)
            trained[name][0, a][used] = w

    ours = seconds(side_by_side, 15)
    scalar = seconds(lambda: one_by_one("scalar", scalar_loop, 1), 5)
    plain = 8 * seconds(lambda: one_by_one("numpy", numpy_loop, 8), 1)
    yield speedup("64 architectures", ours, scalar, "scalar loop", 4)
    yield speedup("64 architectures", ours, plain, "NumPy loop", 500)
    loss = {k: cross_entropy(w, counts, rows, labels)[0, 3::8].mean() for k, w in trained.items()}
    gap = max(loss.values()) - min(loss.values())
    others = f"scalar {loss['scalar']:.4f}; NumPy {loss['numpy']:.4f}"
    yield Row("log-loss", f"{loss['ours']:.4f}", others, f"{gap:.0e} apart", "equal", gap < 1e-3)

"""Work cut into parts, which run the same way in a library call and on a job's workers.

How it is cut depends on the cohort and the settings, never on the number of workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

import numpy as np

from neurogsp.arrays import Arrays
from neurogsp.spec import Record

Progress = Callable[[float], object]
ResultT = TypeVar("ResultT", bound=Record)
PART_SECONDS = 1.5
_MOST_RUNS = 200


class Stream(IntEnum):
    """Each use of a seed has random numbers of its own."""

    SPLITS = 101
    FITS = 102
    SHUFFLES = 103

    def rng(self, seed: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed, self.value, index])


@dataclass(frozen=True, eq=False)
class Part:
    stage: str
    seconds: float
    """A rough guess, which only sizes the parts and weighs the progress."""
    run: Callable[[Progress], Arrays]


Outputs = Mapping[Part, Arrays]


class Work(ABC, Generic[ResultT]):
    @abstractmethod
    def check(self) -> None:
        """Refuse, at little cost, what the cohort cannot support."""

    @property
    @abstractmethod
    def parts(self) -> Sequence[Part]: ...

    @property
    @abstractmethod
    def memory(self) -> int:
        """About the most bytes that one part needs."""

    @abstractmethod
    def finish(self, outputs: Outputs) -> ResultT: ...

    def run(self, n_jobs: int | None = None, progress: Progress | None = None) -> ResultT:
        from joblib import Parallel, delayed
        from threadpoolctl import threadpool_limits

        self.check()
        outputs: dict[Part, Arrays] = {}
        total, done = sum(part.seconds for part in self.parts), 0.0
        # The kernels free the GIL, so threads share one copy of the cohort and start at once.
        parallel = Parallel(n_jobs, prefer="threads", return_as="generator")
        with threadpool_limits(1):
            finished = parallel(delayed(part.run)(lambda _: None) for part in self.parts)
            for output, part in zip(finished, self.parts, strict=True):
                outputs[part], done = output, done + part.seconds
                if progress:
                    progress(min(done / total, 1.0))
            return self.finish(outputs)


def runs_of(
    count: int, seconds_each: float, target_seconds: float = PART_SECONDS, most: int = _MOST_RUNS
) -> list[range]:
    """`range(count)` cut evenly into runs that take about the target."""
    pieces = int(np.clip(np.ceil(count * seconds_each / target_seconds), 1, min(count, most)))
    return [range(i * count // pieces, (i + 1) * count // pieces) for i in range(pieces)]

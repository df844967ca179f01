"""What a kind of job is.

`plan` runs in the API before anything is queued, and refuses what cannot work. Workers then run
the plan's parts in any order, each perhaps more than once, and `finish` turns their outputs into
the result. Work that is not worth splitting has no parts and is all done in `finish`.

A part should take a few seconds at most, since other jobs get their turn between parts. Its
output must depend on the request and its own `params` alone.

Import heavy libraries inside the methods: the API imports every kind when it starts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, Generic, Protocol, TypeVar, cast

from pydantic import Field

from neurogsp import readers
from neurogsp.cohort import Cohort
from neurogsp.errors import InputError, quoted
from neurogsp.readers import Dataset
from neurogsp.report.study import Study
from neurogsp.spec import Record, Spec
from neurogsp_worker.registry import Registry
from neurogsp_worker.registry.results import PartOutput

__all__ = ["Job", "JobRequest", "Kind", "Monitor", "Part", "PartOutput", "Plan"]


class JobRequest(Spec):
    dataset: str | Annotated[list[str], Field(min_length=1, max_length=100)]
    """A dataset's id, or a list of ids whose subjects are taken together."""
    classes: Annotated[list[str], Field(min_length=2)] | None = None
    """Use only the subjects of these classes, in this order."""
    positive: str | None = None
    """The case class. It is put last in the class order."""
    seed: int = Field(0, ge=0, le=2**32 - 1)
    study: Study | None = None
    """Intended use and the other TRIPOD+AI items, for the report."""

    @property
    def dataset_ids(self) -> list[str]:
        return [self.dataset] if isinstance(self.dataset, str) else self.dataset


RequestT = TypeVar("RequestT", bound=JobRequest)
ResultT = TypeVar("ResultT", bound=Record)
Value = TypeVar("Value")


@dataclass(frozen=True)
class Part:
    params: dict[str, Any]
    """JSON that tells `run_part` what to do. It goes into the database: no subjects' data."""
    weight: float = 1.0
    """The part's share of the time, for progress and the time left."""
    stage: str = "computing"


@dataclass(frozen=True)
class Plan:
    parts: Sequence[Part] = ()
    """Started in this order."""
    memory: int = 0
    """Peak bytes of one process, the cohort included."""
    finish_weight: float = 0.1
    finish_stage: str = "finishing"


class Monitor(Protocol):
    """A running part's line to its worker. Both calls raise `Interrupted` if it must stop."""

    def progress(self, fraction: float) -> None: ...

    def seal(self) -> None: ...


@dataclass
class Job(Generic[RequestT]):
    """A job as its kind sees it. A process keeps this object between parts of the same job."""

    id: str
    request: RequestT
    registry: Registry
    processes: int = 1
    """For `plan`: how many parts can run at once."""
    monitor: Monitor | None = None
    """None while planning."""
    files: dict[str, bytes] = field(default_factory=dict)
    """What `finish` puts here is stored beside the result, by file name."""
    _cache: dict[Hashable, object] = field(default_factory=dict)

    @cached_property
    def dataset(self) -> Dataset:
        """All subjects of the request's datasets."""
        ids = self.request.dataset_ids
        if len(set(ids)) != len(ids):
            raise InputError("`dataset` names the same dataset twice. Name each once.")
        # Planning must be quick; the worker reads every byte anyway.
        verify = self.monitor is not None
        datasets = [self.registry.datasets.load(name, verify_arrays=verify) for name in ids]
        return datasets[0] if len(datasets) == 1 else readers.combine(datasets)

    @cached_property
    def cohort(self) -> Cohort:
        """The subjects to work on, with `classes` and `positive` applied."""
        whole, positive = self.dataset.cohort, self.request.positive
        classes = self.request.classes or list(whole.classes)
        if positive is not None and positive not in classes:
            raise InputError(f"`positive` is {quoted([positive])}; use one of {quoted(classes)}.")
        return whole.narrow(sorted(classes, key=lambda name: name == positive))

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Share work, such as a fold's label-free part, between the parts that run here."""
        if key not in self._cache:
            self._cache[key] = make()
        return cast(Value, self._cache[key])

    def progress(self, fraction: float) -> None:
        """Say how much of the running part is done. It is cheap, and a cancelled job stops here."""
        if self.monitor:
            self.monitor.progress(fraction)

    def seal(self) -> None:
        """Call before an effect that outlasts the job. From here on it cannot be cancelled."""
        if self.monitor:
            self.monitor.seal()


class Kind(ABC, Generic[RequestT, ResultT]):
    """A subclass's docstring describes `POST /v1/jobs/<name>`."""

    name: ClassVar[str]
    Request: type[RequestT]
    Result: type[ResultT]

    def warm_up(self) -> None:
        """Load what the first job would otherwise wait for. It delays a worker's start."""

    def pin(self, request: RequestT, registry: Registry) -> RequestT:
        """Settle what could change while the job waits, such as the version behind an alias."""
        return request

    @abstractmethod
    def plan(self, job: Job[RequestT]) -> Plan:
        """Raise InputError if the cohort cannot support the request."""

    def run_part(self, job: Job[RequestT], params: dict[str, Any]) -> PartOutput:
        raise NotImplementedError(f"{self.name} jobs have no parts")

    @abstractmethod
    def finish(self, job: Job[RequestT], outputs: Sequence[PartOutput]) -> ResultT:
        """`outputs` are in the order of the plan's parts."""

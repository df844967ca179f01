"""Kinds of job that wait, crash or hang on cue. As a module, a worker that runs them."""

import ctypes
import os
import signal
import time
from pathlib import Path
from typing import Literal

import numpy as np
from kombu.transport.virtual import QoS

from neurogsp.errors import InputError
from neurogsp.spec import Record
from neurogsp_worker.kinds.base import JobRequest, Kind, Part, PartOutput, Plan
from neurogsp_worker.kinds.training import Training, TrainingRequest


class ScriptedRequest(JobRequest):
    parts: int = 3
    memory: int = 0
    cues: str | None = None
    """A folder. Each try of a part is noted in `tries`; held parts wait for a file `go`."""
    held: tuple[int, ...] = ()
    flaw: Literal["crash", "hang", "raise", "refuse", "huge", "deafen"] | None = None


class ScriptedResult(Record):
    subjects: list[str]
    classes: list[str]
    sums: list[float]


class Scripted(Kind):
    name = "scripted"
    Request = ScriptedRequest
    Result = ScriptedResult

    def plan(self, job):
        assert job.cohort.subjects
        return Plan([Part({"number": n}) for n in range(job.request.parts)], job.request.memory)

    def run_part(self, job, params):
        request, number = job.request, params["number"]
        if request.cues:
            with Path(request.cues, "tries").open("a") as tries:
                print(number, os.getpid(), file=tries)
        if request.flaw == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if request.flaw == "hang":
            ctypes.PyDLL(None).sleep(3600)  # Holds the GIL, as a stuck library call would.
        if request.flaw == "deafen":
            QoS.can_consume = lambda _: False
        if request.flaw in ("raise", "refuse"):
            error = KeyError if request.flaw == "raise" else InputError
            raise error(f"trouble with {job.cohort.subjects[0]}")
        while number in request.held and not Path(request.cues, "go").exists():
            job.progress(0.5)
            time.sleep(0.01)
        rng = np.random.default_rng([request.seed, number])
        weights = rng.random(10**6 if request.flaw == "huge" else 3)
        return PartOutput({"subjects": job.cohort.subjects}, {"sum": weights * job.cohort.X.sum()})

    def finish(self, job, outputs):
        job.files["subjects.txt"] = "\n".join(job.cohort.subjects).encode()
        return ScriptedResult(
            subjects=job.cohort.subjects,
            classes=job.cohort.classes,
            sums=[output.arrays["sum"].sum() for output in outputs],
        )


class StallingRequest(TrainingRequest):
    cues: str
    stall_after: Literal["model.npz", "result.json"]


class StallingTraining(Training):
    """Real training. Its first try stops dead in the middle of writing its files."""

    name = "stalling"
    Request = StallingRequest

    def warm_up(self):
        pass

    def finish(self, job, outputs):
        stalled, fsync = Path(job.request.cues, "stalled"), os.fsync

        def stalling_fsync(descriptor):
            written = job.registry.root.glob(f"scratch/{job.id}.*/{job.request.stall_after}")
            if any(written) and not stalled.exists():
                stalled.write_text(str(os.getpid()))
                time.sleep(3600)
            fsync(descriptor)

        os.fsync = stalling_fsync
        return super().finish(job, outputs)


KINDS = {"scripted": Scripted(), "stalling": StallingTraining()}

if __name__ == "__main__":
    from neurogsp_worker.pool.supervisor import run_worker
    from neurogsp_worker.settings import Settings

    run_worker(Settings(), "tests.worker.scripted:KINDS")

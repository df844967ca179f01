"""Commands, from start to exit, against a running server with warm workers.

Each is a new process, timed three times (median), or once if it runs a job. The cohorts are
simulated: 150 subjects of 147 features, and ten times as many of each. `validate` runs without
permutations, which have their own benchmark, and saves its report. Memory is the command's own
peak. The peer of `predict` is a script that loads a scikit-learn pipeline (scaler and logistic
regression) with joblib, and scores the same file with pandas.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import joblib
import psutil
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Row, duration, seconds, speedup
from neurogsp.report.sheets import csv_text
from neurogsp.simulate import simulate_cohort
from neurogsp_service.local_server import LocalServer

SIZES = ((150, 147), (1500, 147), (150, 1470))
HELP_TARGET_S = 0.3
PEER = (
    "import joblib, pandas; table = pandas.read_csv('cohort.csv').iloc[:, 2:]; "
    "pandas.DataFrame(joblib.load('peer.joblib').predict_proba(table.to_numpy())).to_csv('out.csv')"
)
NEUROGSP = (sys.executable, "-m", "neurogsp_service")


def run() -> Iterator[Row]:
    with (
        LocalServer({"NEUROGSP_WORKER_NICE": "0"}) as server,
        tempfile.TemporaryDirectory() as home,
    ):
        env, folder = server.env | {"NEUROGSP_URL": server.url}, Path(home)
        taken, text = _measure([*NEUROGSP, "--help"], env, folder)
        yield Row(
            "neurogsp --help", text, "", duration(taken), "under 0.3 s", taken < HELP_TARGET_S
        )
        yield Row("neurogsp models", _measure([*NEUROGSP, "models"], env, folder)[1])
        for n, m in SIZES:
            yield from _cohort_rows(n, m, env, folder)


def _cohort_rows(n: int, m: int, env: Mapping[str, str], folder: Path) -> Iterator[Row]:
    cohort = simulate_cohort(dict.fromkeys(("HC", "BI", "SC"), n // 3), m)
    rows = (
        [name, cohort.classes[label], *values]
        for name, label, values in zip(
            cohort.subjects, cohort.y, cohort.X.round(4).tolist(), strict=True
        )
    )
    text = csv_text(["subject_id", "diagnosis", *cohort.features], rows)
    (folder / "cohort.csv").write_bytes(text.encode())
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(cohort.X, cohort.y)
    joblib.dump(peer, folder / "peer.joblib")
    name, size = f"m{n}-{m}", f"{n:,} x {m:,}"
    for line in (
        f"train cohort.csv --name {name}",
        "validate cohort.csv --permutations 0 --report report.html",
    ):
        yield Row(
            f"neurogsp {line.split()[0]}, {size}",
            _measure([*NEUROGSP, *line.split()], env, folder, 1)[1],
        )
    ours, _ = _measure([*NEUROGSP, "predict", name, "cohort.csv", "--csv", "out.csv"], env, folder)
    theirs, _ = _measure([sys.executable, "-c", PEER], env, folder)
    yield speedup(f"neurogsp predict, {size}", ours, theirs, "joblib script")


def _measure(
    command: Sequence[str], env: Mapping[str, str], folder: Path, repeats: int = 3
) -> tuple[float, str]:
    """The run that is watched for memory also warms the server up."""
    quiet = subprocess.DEVNULL
    peak = 0
    with psutil.Popen(command, env=env, cwd=folder, stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
                process.wait(0.005)
    once = partial(subprocess.run, command, env=env, cwd=folder, capture_output=True, check=True)
    taken = seconds(once, repeats)
    return taken, f"{duration(taken)}, {peak / 2**20:.0f} MB"

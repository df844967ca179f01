"""Reading simulated files. An upload is timed at the client, from its first byte on loopback to
the answer, so it includes parsing, checks, checksums and a synced write. pandas only parses the
same file from the page cache, on all cores. The two take seven turns after a first call, and the
medians are shown; the wide table and the largest cohorts run once. Memory is the growth of a
fresh process's peak resident size during the library call (Linux).
"""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.harness import Row, duration, seconds, speedup
from neurogsp.errors import LimitError
from neurogsp.imaging.ica import fit_ica
from neurogsp.imaging.scans import find_runs
from neurogsp.imaging.simulate import SimulatedScanner
from neurogsp.imaging.space import nifti_bytes
from neurogsp.readers import Limits, read_dataset
from neurogsp_service.local_server import LocalServer

MB = 1e6


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with LocalServer({"NEUROGSP_WORKERS": "1"}) as server, server.client() as api:
            yield from _against_pandas(api, folder)
            yield from _predictions(server, api, folder)
            yield from _maps(api, folder)
        yield from _growth(folder)
        yield from _group_ica(folder)


def _against_pandas(api: httpx.Client, folder: Path) -> Iterator[Row]:
    for n, m, form, what in [
        (10_500, 1000, ".6f", "6 decimals"),
        (5100, 1000, "", "17 digits"),
        (80, 130_560, ".6f", "6 decimals"),
    ]:
        path = _table(folder, n, m, form)
        _upload(api, [path])
        read_dataset([path])
        turn = [
            partial(pd.read_csv, path),
            partial(_upload, api, [path]),
            partial(read_dataset, [path]),
        ]
        turns = [[seconds(work, 1) for work in turn] for _ in range(7 if m <= 1000 else 1)]
        peer, *own = np.median(turns, axis=0).tolist()
        for how, ours in zip(("upload", "library"), own, strict=True):
            yield Row(
                f"{how}, {path.stat().st_size / MB:.0f} MB CSV, {n:,} x {m:,}, {what}",
                duration(ours),
                f"pandas.read_csv {duration(peer)}",
                f"{ours / peer:.2f}x its time",
                "at most 1.5x",
                ours <= 1.5 * peer,
            )
    small = _table(folder, 122, 369)
    yield Row("upload of a CSV, 122 x 369", duration(seconds(partial(_upload, api, [small]))))
    book = folder / "cohort.xlsx"
    pd.read_csv(small).to_excel(book, index=False)
    ours, peer = seconds(partial(read_dataset, [book])), seconds(partial(pd.read_excel, book))
    yield speedup("library, xlsx, 122 x 369", ours, peer, "pandas.read_excel")


def _predictions(server: LocalServer, api: httpx.Client, folder: Path) -> Iterator[Row]:
    request = {"dataset": _upload(api, [_table(folder, 114, 147)]), "name": "m"}
    job = api.post("/v1/jobs/training", json=request).raise_for_status().json()
    while job["status"] in ("queued", "running"):
        job = api.get(f"/v1/jobs/{job['id']}", params={"wait": 30}).json()
    url = "/v1/models/m/predict"
    for n in (114, 1140):
        files = {"file": ("new.csv", _table(folder, n, 147).read_bytes())}
        post = partial(api.post, url, files=files, headers={"Accept": "text/csv"})
        post().raise_for_status()
        yield Row(f"prediction from a CSV to a CSV, {n:,} x 147", duration(seconds(post)))

    one = partial(api.post, url, json={"subjects": [{"features": [0.1] * 147}]})
    idle = np.percentile([seconds(one, 1) for _ in range(1000)], 99)
    # From another process, or the sender would hold up this one's clock.
    command = [sys.executable, "-m", "neurogsp_service", "datasets", "upload"]
    command.append(str(_table(folder, 20_000, 1000)))
    env = os.environ | {"NEUROGSP_URL": server.url, "NEUROGSP_API_KEY": server.key}
    with ThreadPoolExecutor(1) as thread:
        start = time.perf_counter()
        upload = thread.submit(subprocess.run, command, env=env, check=True, capture_output=True)
        busy = []
        while not upload.done():
            busy.append(seconds(one, 1))
        upload.result()
    yield Row("`neurogsp datasets upload`, 20,000 x 1,000", duration(time.perf_counter() - start))
    yield Row(
        "prediction p99 during that upload",
        duration(float(np.percentile(busy, 99))),
        f"idle {duration(float(idle))}",
        f"slowest {duration(max(busy))}",
    )


def _maps(api: httpx.Client, folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    labels = folder / "participants.csv"
    labels.write_text("id,dx\n" + "".join(f"sub-{i},{'AB'[i % 2]}\n" for i in range(600)))
    files = [folder / f"sub-{i}_{name}.nii.gz" for i in range(600) for name in ("dmn", "temporal")]
    for file in files:
        file.write_bytes(nifti_bytes(rng.normal(size=(40, 48, 34)).round(1), np.eye(4)))
    for n in (60, 600):
        cohort = [labels, *files[: 2 * n]]
        took = seconds(partial(_upload, api, cohort), 1)
        peak = _in_fresh_process(partial(read_dataset, cohort), folder)[1]
        yield Row(f"upload of NIfTI maps, {n} x 130,560", f"{duration(took)}, {peak / MB:.0f} MB")


def _growth(folder: Path) -> Iterator[Row]:
    for sizes in [
        ((2000, 1000), (20_000, 1000)),
        ((600, 13_056), (600, 130_560)),
    ]:
        reads = [partial(read_dataset, [_table(folder, n, m)]) for n, m in sizes]
        yield _tenfold(f"library, CSV of {sizes[1][0]:,} x {sizes[1][1]:,}", reads, folder, 12)
    took, peak = _in_fresh_process(partial(_refuse, _table(folder, 600, 130_560)), folder)
    yield Row("refusing that file for its features", f"{duration(took)}, {peak / MB:.0f} MB")


def _group_ica(folder: Path) -> Iterator[Row]:
    scanner = SimulatedScanner()
    scans = [scanner.write_run(folder / "scans" / f"sub-{i}.nii.gz", False, i) for i in range(200)]
    fits = [partial(_fit, scans[:n]) for n in (20, 200)]
    yield _tenfold("group ICA of 200 runs, 20 x 24 x 18 x 60", fits, folder, 1.5)


def _tenfold(what: str, works: Sequence[Callable[[], object]], folder: Path, memory: float) -> Row:
    (small_s, small_bytes), (took, peak) = (_in_fresh_process(work, folder) for work in works)
    slower, larger = took / small_s, peak / max(small_bytes, 1)
    return Row(
        what,
        f"{duration(took)}, {peak / MB:.0f} MB",
        f"a tenth of it: {duration(small_s)}, {small_bytes / MB:.0f} MB",
        f"{slower:.1f}x the time, {larger:.1f}x the memory",
        f"at most 12x and {memory:g}x",
        slower <= 12 and larger <= memory,
    )


def _table(folder: Path, n: int, m: int, form: str = ".6f") -> Path:
    path = folder / f"{n}x{m}{form}.csv"
    if not path.exists():
        rng = np.random.default_rng(0)
        cells = np.array([format(x, form) for x in rng.normal(size=20_000).tolist()], object)
        with path.open("w") as file:
            print("subject_id", "diagnosis", *(f"f{j}" for j in range(m)), sep=",", file=file)
            for i in range(n):
                row = ",".join(cells[rng.integers(len(cells), size=m)].tolist())
                file.write(f"s{i},{'AB'[i % 2]},{row}\n")
    return path


def _upload(api: httpx.Client, paths: Sequence[Path]) -> str:
    with ExitStack() as stack:
        files = [
            (
                "file",
                (p.name, stack.enter_context(p.open("rb")) if len(paths) == 1 else p.read_bytes()),
            )
            for p in paths
        ]
        return str(api.post("/v1/datasets", files=files).raise_for_status().json()["id"])


def _refuse(path: Path) -> None:
    with suppress(LimitError):
        read_dataset([path], limits=Limits(features=10_000))
        raise AssertionError("the file was not refused")


def _fit(scans: Sequence[Path]) -> None:
    fit_ica([run for runs in find_runs(scans).values() for run in runs])


def _in_fresh_process(work: Callable[[], object], folder: Path) -> tuple[float, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, _table(folder, 114, 147)).result()


def _measured(work: Callable[[], object], first_table: Path) -> tuple[float, int]:
    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    read_dataset([first_table])  # loads the libraries and the compiled code
    before = peak()
    return seconds(work, 1), peak() - before

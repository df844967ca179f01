import os
import re
import subprocess
import sys

import psutil

from tests.support.pages import Page


def test_the_demo_goes_from_nothing_to_a_report(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    demo = subprocess.run(
        [sys.executable, "-m", "neurogsp_service", "demo"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert "SIMULATED" in demo.stdout
    posteriors = re.findall(r"^new-\d-\w\w +\w\w +(\S+) +(\S+) +(\S+)", demo.stdout, re.MULTILINE)
    assert len(posteriors) == 9
    assert all(abs(sum(map(float, row)) - 1) < 0.002 for row in posteriors)
    verdict = Page((tmp_path / "neurogsp-demo.html").read_text()).verdict
    assert "Simulated data" in verdict
    assert "better than chance" in verdict
    assert not list(scratch.glob("neurogsp-*"))
    left = [p for p in psutil.process_iter(["cwd", "cmdline"]) if p.info["cwd"] == str(tmp_path)]
    assert not psutil.wait_procs(left, timeout=30)[1]

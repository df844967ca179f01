"""The manual's examples run: every Python block, and the shell blocks marked as tested."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from neurogsp_service.cli.demo import write_simulated_files

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"^(?:```(python)|<!-- tested -->\n```(sh))\n(.*?)^```", re.DOTALL | re.MULTILINE
)


def program(page):
    """One process for the page, so that later blocks see what earlier ones made."""
    steps = [
        code if python else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for python, _, code in BLOCK.findall(page.read_text(encoding="utf-8"))
    ]
    return "\n".join(steps)


@pytest.mark.parametrize("page", [p for p in PAGES if program(p)], ids=lambda page: page.name)
def test_examples_run(page, server, tmp_path):
    write_simulated_files(tmp_path)
    (tmp_path / "page.py").write_text(program(page), encoding="utf-8")
    env = server.env | {
        "NEUROGSP_URL": server.url,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "BROWSER": "true",
    }
    done = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

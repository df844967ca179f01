"""`python -m benchmarks [TOPIC ...] [--write]`: run some topics, or all."""

import argparse
import importlib
import inspect
import pkgutil
import re
from dataclasses import astuple
from pathlib import Path

from benchmarks.harness import Row

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"
HEADER = "| what | NeuroGSP | peer | measured | target | met |\n|---|---|---|---|---|---|"


def topics() -> list[str]:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    return [
        name
        for name in names
        if name != "__main__" and hasattr(importlib.import_module(f"benchmarks.{name}"), "run")
    ]


def table_line(row: Row) -> str:
    verdict = {True: "yes", False: "**no**", None: ""}[row.met]
    return "| " + " | ".join([*astuple(row)[:-1], verdict]) + " |"


def run_topic(name: str) -> str:
    module = importlib.import_module(f"benchmarks.{name}")
    lines = [f"## {name}\n\n{inspect.getdoc(module)}\n\n{HEADER}"]
    print(lines[0], flush=True)
    for row in module.run():
        lines.append(table_line(row))
        print(lines[-1], flush=True)
    return "\n".join(lines) + "\n\n"


def write_section(name: str, section: str) -> None:
    pattern = re.compile(rf"^## {name}\n.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)
    page = PAGE.read_text(encoding="utf-8")
    page, found = pattern.subn(lambda _: section, page)
    PAGE.write_text((page if found else f"{page}\n{section}").rstrip() + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*")
    parser.add_argument("--write", action="store_true", help="put the results in the manual")
    arguments = parser.parse_args()
    for name in arguments.topics or topics():
        section = run_topic(name)
        if arguments.write:
            write_section(name, section)


if __name__ == "__main__":
    main()

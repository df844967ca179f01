"""Whose map a file holds, and which, going by its name."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from neurogsp.readers.names import subject_key

SOLE_MAP = "map"
_SESSION = re.compile(r"(?<![^_/])(ses-[^_/]+|(run|ses|sess|session)[-_]?\d+)(?![^_/])", re.I)
_BIDS_SUBJECT = re.compile(r"(?<![^_/])sub-[^_/]+", re.I)
_SCAN_KIND = re.compile(r"(?<![^_/])(bold|func|fmri|rest|preproc|task-[^_/]+)(?![^_/])", re.I)
_EXTENSION = re.compile(r"\.nii(\.gz)?$", re.I)
_WORD = re.compile(r"[^\W_]+")


def is_mask(name: str) -> bool:
    return re.search(r"mask(?![a-z])", PurePosixPath(name).name, re.I) is not None


def subject_and_map(
    name: str,
    subject_keys: Collection[str] = (),
    maps: Collection[str] = (),
    by_folder: bool = False,
) -> tuple[str, str]:
    """'sub-01_run-2_dmn.nii.gz' is ('sub-01', 'dmn'); sessions and runs are left out.

    The subject is a BIDS 'sub-' entity, or an id from a table, or what stands before a known
    map's name, or what stands before the last underscore. With `by_folder`, a folder names the
    map of a file that is named after its subject alone.
    """
    path = _SESSION.sub("", _EXTENSION.sub("", name))
    parts = [part.strip("_") for part in path.split("/") if part.strip("_")] or [""]
    stem, folder = parts[-1], parts[-2] if len(parts) > 1 else ""
    unnamed = folder if by_folder else SOLE_MAP
    if bids := _BIDS_SUBJECT.findall(path):
        return bids[-1], map_name(_BIDS_SUBJECT.sub("", stem) or unnamed)
    words = list(_WORD.finditer(stem))
    spans = [(a.start(), b.end()) for i, a in enumerate(words) for b in words[i:]]
    listed = [(a, b) for a, b in spans if subject_key(stem[a:b]) in subject_keys]
    if listed:
        a, b = max(listed, key=lambda span: (span[0] == 0, span[1] - span[0]))
        return stem[a:b], map_name(stem[:a] + stem[b:] or unnamed)
    if folder and subject_key(folder) in subject_keys:
        return folder, map_name(stem)
    if known := [(a, b) for a, b in spans if map_name(stem[a:b]) in maps]:
        a, b = max(known, key=lambda span: span[1] - span[0])
        return (stem[:a] + stem[b:]).strip("_-. ") or folder or "1", map_name(stem[a:b])
    if folder and map_name(folder) in maps:
        return stem, map_name(folder)
    subject, _, rest = stem.rpartition("_")
    if subject and not rest.isdigit() and SOLE_MAP not in maps:
        return subject, map_name(rest)
    return stem, SOLE_MAP


def map_name(text: str) -> str:
    """Safe as part of a file name."""
    return "_".join(re.findall(r"[a-z0-9-]*[a-z0-9]", text.lower())).lstrip("-")[:100] or SOLE_MAP


def session_marks(name: str) -> list[str]:
    return [match[0] for match in _SESSION.finditer(_EXTENSION.sub("", name.lower()))]


def scan_subject(name: str) -> str:
    """A BIDS 'sub-' entity; else the file's name without run and kind; else its folder's."""
    if bids := _BIDS_SUBJECT.findall(_EXTENSION.sub("", name)):
        return str(bids[-1])
    parts = _SCAN_KIND.sub("", _SESSION.sub("", _EXTENSION.sub("", name))).split("/")
    return next((part.strip("_") for part in reversed(parts) if part.strip("_.")), "1")

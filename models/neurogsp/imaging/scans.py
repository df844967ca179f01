"""Preprocessed 4D runs: whose they are, their common mask, and their time series."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from neurogsp.arrays import Bools, Floats
from neurogsp.errors import InputError
from neurogsp.imaging.naming import scan_subject, session_marks
from neurogsp.imaging.nifti import Image

FEWEST_VOLUMES = 10
BRAIN_SHARE = 0.2  # of the bright voxels' intensity


def find_runs(paths: Iterable[Path | str]) -> dict[str, list[Image]]:
    """Each subject's runs. Of a folder, every 4D NIfTI file in or below it is taken."""
    runs: dict[str, list[Image]] = {}
    for image in _images(map(Path, paths)):
        own = runs.setdefault(subject := scan_subject(image.name), [])
        for other in own:
            if session_marks(other.name) == session_marks(image.name):
                raise InputError(
                    f"{other.name!r} and {image.name!r} both read as one run of {subject!r}. Give "
                    "one version of each run, named like sub-01_run-1_bold.nii.gz."
                )
        own.append(image)
    if not runs:
        raise InputError("No 4D NIfTI file (.nii or .nii.gz) was found. Give the runs' paths.")
    return runs


def _images(paths: Iterable[Path]) -> Iterator[Image]:
    for path in paths:
        if path.is_dir():
            found = sorted([*path.rglob("[!.]*.nii"), *path.rglob("[!.]*.nii.gz")])
            images = (Image(file.as_posix(), file) for file in found)
            yield from (image for image in images if image.n_volumes >= FEWEST_VOLUMES)
        elif (image := Image(path.as_posix(), path)).n_volumes >= FEWEST_VOLUMES:
            yield image
        else:
            raise InputError(
                f"{image.name!r} has {image.n_volumes} volumes. ICA needs 4D runs of at least "
                f"{FEWEST_VOLUMES}."
            )


def brain_of(run: Image) -> Bools:
    """Voxels that vary in time and, unless the run's mean was removed, are not dark."""
    series = run.voxels()
    mean, spread = series.mean(axis=0), np.ptp(series, axis=0)
    brain = np.isfinite(mean) & (spread > 0)
    if brain.any() and (bright := np.percentile(mean[brain], 98)) > np.median(spread[brain]):
        brain &= mean > BRAIN_SHARE * bright
    mask: Bools = brain.reshape(run.grid.shape)
    return mask


def time_series(run: Image, mask: Bools) -> Floats:
    """(volumes, voxels), without each voxel's mean or each volume's, at unit variance."""
    series = run.voxels(mask)
    np.nan_to_num(series, copy=False, nan=0, posinf=0, neginf=0)
    series -= series.mean(axis=0)
    series -= series.mean(axis=1, keepdims=True)
    if not (spread := series.std()) > 0:
        raise InputError(f"{run.name!r} does not vary in time within the mask.")
    series /= spread
    return series


def require_one_grid(images: Sequence[Image]) -> None:
    for image in images:
        images[0].grid.require(image.grid, image.name, repr(images[0].name))

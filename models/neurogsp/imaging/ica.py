"""Paper 1's group spatial ICA, from preprocessed runs to each subject's component maps.

It sees no label. One run is in memory at a time, whatever the number of subjects.
"""

import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.ndimage import affine_transform
from scipy.optimize import linear_sum_assignment

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.errors import InputError, quoted
from neurogsp.imaging.naming import map_name
from neurogsp.imaging.nifti import Image
from neurogsp.imaging.order import estimate_order
from neurogsp.imaging.scans import brain_of, require_one_grid, time_series
from neurogsp.imaging.space import Grid, ImageSpace

RUN_COMPONENTS = 1.5  # kept of each run, for each of the group's
GROUP_MARGIN = 5  # the running group PCA keeps this many times the components that it must give

Progress = Callable[[Sequence[Image], str], Iterable[Image]]


@dataclass(frozen=True, eq=False)
class Decomposition:
    space: ImageSpace
    """Its maps are the components that were picked."""
    components: Floats
    """(all components, voxels), the group's maps as z-scores."""
    picked: Ints
    matches: Floats
    """Each picked component's correlation with its template; empty without templates."""

    def check(self, runs: Sequence[Image]) -> None:
        for run in runs:
            self.space.grid.require(run.grid, run.name, "the decomposition")
            _require_volumes(run, len(self.components))

    def subject_maps(self, runs: Sequence[Image]) -> Floats:
        """(picked, voxels) z-scores by dual regression, averaged over the runs.

        This needs only the group's maps, so a new subject is treated just as the cohort was.
        """
        unmixing = np.linalg.pinv(self.components)
        total = np.zeros((len(self.picked), self.components.shape[1]))
        self.check(runs)
        for run in runs:
            series = time_series(run, self.space.mask)
            time_courses = series @ unmixing
            total += _z_scores(np.linalg.pinv(time_courses)[self.picked] @ series)
        return total / len(runs)

    def save(self, path: Path) -> None:
        arrays = {"components": self.components, "picked": self.picked, "matches": self.matches}
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays, **self.space.to_arrays())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                if space := ImageSpace.from_arrays(arrays):
                    return cls(space, arrays["components"], arrays["picked"], arrays["matches"])
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            pass
        raise InputError(f"{str(path)!r} is not a decomposition written by `neurogsp ica fit`.")


def fit_ica(
    runs: Sequence[Image],
    templates: Mapping[str, Image] | None = None,
    mask: Image | None = None,
    n_components: int | None = None,
    seed: int = 0,
    progress: Progress = lambda runs, stage: runs,
) -> Decomposition:
    """Without `n_components`, their number is the median of the runs' MDL estimates."""
    infomax = _infomax()
    require_one_grid([*runs, mask] if mask else runs)
    grid = runs[0].grid
    voxels = mask.as_mask() if mask else _common_brain(progress(runs, "Finding the brain"))
    targets = _resampled(templates or {}, grid, voxels)
    if n_components is None:
        orders = [
            estimate_order(time_series(run, voxels), voxels)
            for run in progress(runs, "Estimating the order")
        ]
        n_components = max(round(float(np.median(orders))), len(targets), 2)
    if not len(targets) <= n_components < voxels.sum():
        raise InputError(
            f"The number of components must be from {len(targets)}, one a template, to below the "
            f"mask's {voxels.sum()} voxels; it is {n_components}."
        )
    _require_volumes(min(runs, key=lambda run: run.n_volumes), n_components)
    reduced = _group_pca(progress(runs, "Reducing"), voxels, n_components)
    components = _z_scores(infomax(reduced.astype(np.float64), seed)).astype(np.float32)
    components *= np.where((components**3).sum(axis=1, keepdims=True) < 0, -1, 1)
    if not targets:
        names = tuple(f"ic{k + 1:02}" for k in range(n_components))
        space = ImageSpace(grid.affine, voxels, names)
        return Decomposition(space, components, np.arange(n_components), np.empty(0))
    correlations = _z_scores(np.array([*targets.values()])) @ components.T / voxels.sum()
    rows, picked = linear_sum_assignment(np.abs(correlations), maximize=True)
    matches = correlations[rows, picked]
    components[picked[matches < 0]] *= -1
    space = ImageSpace(grid.affine, voxels, tuple(targets))
    return Decomposition(space, components, picked, np.abs(matches))


def _infomax() -> Callable[[Floats, int], Floats]:
    try:
        from picard import picard
    except ImportError:
        raise InputError("Group ICA needs its extra: pip install 'neurogsp[ica]'.") from None
    # Neither orthogonal nor extended, Picard maximises the Infomax likelihood.
    return lambda X, seed: picard(X, ortho=False, extended=False, tol=1e-6, random_state=seed)[2]


def _require_volumes(run: Image, n_components: int) -> None:
    if run.n_volumes <= n_components:
        raise InputError(
            f"{run.name!r} has {run.n_volumes} volumes, too few for {n_components} components. "
            "Leave that run out, or fit fewer components."
        )


def _common_brain(runs: Iterable[Image]) -> Bools:
    common = None
    for run in runs:
        common = brain_of(run) if common is None else common & brain_of(run)
        if not common.any():
            raise InputError(f"{run.name!r} shares no brain voxel with the runs. Give a mask.")
    assert common is not None
    return common


def _group_pca(runs: Iterable[Image], mask: Bools, n_components: int) -> Floats:
    """PCA of each run, then of all of them in time, folded in one run after another."""
    group = np.empty((0, mask.sum()), np.float32)
    for run in runs:
        own = _leading(time_series(run, mask), int(np.ceil(RUN_COMPONENTS * n_components)))
        group = _leading(np.vstack([group, own]), GROUP_MARGIN * n_components)
    return group[:n_components]


def _leading(rows: Floats, count: int) -> Floats:
    """The leading principal maps, each scaled by its singular value."""
    vectors = np.linalg.eigh(rows @ rows.T)[1]
    maps: Floats = np.ascontiguousarray(vectors[:, ::-1][:, :count].T) @ rows
    return maps


def _resampled(templates: Mapping[str, Image], grid: Grid, mask: Bools) -> dict[str, Floats]:
    targets = {}
    for name, template in templates.items():
        if template.n_volumes > 1:
            raise InputError(f"The template {template.name!r} is 4D. Give each map as a file.")
        volume = np.nan_to_num(template.voxels(), posinf=0, neginf=0).reshape(template.grid.shape)
        to_template = (np.linalg.pinv(template.grid.affine) @ grid.affine)[:3]
        values = affine_transform(volume, to_template, output_shape=grid.shape, order=1)[mask]
        if not values.std() > 0:
            raise InputError(
                f"The template {template.name!r} is constant within the mask. It must be in the "
                "scans' space, such as MNI."
            )
        targets[map_name(name)] = values
    if len(targets) < len(templates):
        raise InputError(f"The templates {quoted(templates)} need names that differ in a letter.")
    return targets


def _z_scores(maps: Floats) -> Floats:
    centred: Floats = maps - maps.mean(axis=1, keepdims=True)
    centred /= centred.std(axis=1, keepdims=True)
    return centred

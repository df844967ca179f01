"""Axial slices through a map of one value a voxel."""

import numpy as np
from matplotlib.figure import Figure
from nibabel import Nifti1Image, as_closest_canonical

from neurogsp.arrays import Bools, Floats
from neurogsp.report.figures.canvas import WIDE, drawing

SLICES = 7


@drawing
def slices(volume: Floats, mask: Bools, affine: Floats, measure: str) -> Figure:
    """Seen from above, the subject's left on the left. One slice holds the largest value."""
    volume, affine = to_ras(np.where(mask, volume, np.nan), affine)
    inside = ~np.isnan(volume)
    box = tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(inside))[:2]
    levels = choose_levels(volume)
    mosaic = np.hstack(
        [np.pad(volume[(*box, k)].T, 1, constant_values=np.nan) for k in levels]  # type: ignore[arg-type]
    )
    sizes = np.linalg.norm(affine[:3, :3], axis=0)
    aspect = sizes[1] / sizes[0]
    height = min(3.0, (WIDE - 1.3) * mosaic.shape[0] * aspect / mosaic.shape[1]) + 0.45
    figure = Figure((WIDE, height))
    axes = figure.add_axes((0.2 / WIDE, 0.3 / height, 1 - 1.3 / WIDE, 1 - 0.45 / height))
    limit = float(np.nanmax(np.abs(volume))) or 1.0
    signed = np.nanmin(volume) < 0
    image = axes.imshow(
        mosaic,
        "RdBu_r" if signed else "inferno",
        vmin=-limit if signed else 0,
        vmax=limit,
        origin="lower",
        aspect=aspect,
        interpolation="nearest",
    )
    centres = (np.arange(len(levels)) + 0.5) * mosaic.shape[1] / len(levels) - 0.5
    middle = [(size - 1) / 2 for size in volume.shape[:2]]
    axes.set_xticks(centres, [f"z = {affine[2] @ [*middle, k, 1]:.0f} mm" for k in levels])
    axes.set(yticks=[], facecolor="#59616b")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for x, side, align in ((-0.005, "L", "right"), (1.005, "R", "left")):
        axes.text(x, 0.5, side, transform=axes.transAxes, ha=align, va="center")
    bar = figure.add_axes((1 - 0.85 / WIDE, 0.3 / height, 0.012, 1 - 0.45 / height))
    figure.colorbar(image, bar, label=measure, format="{x:.2g}")
    return figure


def to_ras(volume: Floats, affine: Floats) -> tuple[Floats, Floats]:
    """The axes turned and flipped to run to the right, the front and the top."""
    image = as_closest_canonical(Nifti1Image(volume, affine))  # type: ignore[no-untyped-call]
    return np.asarray(image.dataobj), image.affine


def choose_levels(volume: Floats) -> list[int]:
    occupied = np.flatnonzero((~np.isnan(volume)).any(axis=(0, 1)))
    parts = np.array_split(occupied, min(SLICES, len(occupied)))
    peak = int(np.unravel_index(np.nanargmax(np.abs(volume)), volume.shape)[2])
    return [peak if peak in part else int(part[len(part) // 2]) for part in parts]

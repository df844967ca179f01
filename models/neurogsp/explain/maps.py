"""Figures of every voxel as NIfTI files, under names that are safe anywhere."""

import re
from collections.abc import Mapping

from neurogsp.arrays import Floats
from neurogsp.imaging.space import ImageSpace


def named_maps(space: ImageSpace, what: str, figures: Mapping[str, Floats]) -> dict[str, bytes]:
    """`<what>_<figure>_<map>.nii.gz` for each figure and each of the subjects' maps."""
    return {
        f"{what}_{title}_{name}.nii.gz": content
        for title, values in zip(file_names(list(figures)), figures.values(), strict=True)
        for name, content in space.nifti_files(values).items()
    }


def file_names(titles: list[str]) -> list[str]:
    """Letters, digits and hyphens; numbered where that leaves one empty or two alike."""
    names = [re.sub(r"[^A-Za-z0-9]+", "-", title).strip("-")[:40] for title in titles]
    if all(names) and len({name.lower() for name in names}) == len(names):
        return names
    return [f"{number}-{name}".rstrip("-") for number, name in enumerate(names, 1)]

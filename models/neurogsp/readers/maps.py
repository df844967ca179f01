"""NIfTI component maps as one row of voxels a subject, with repeat sessions averaged."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

import numpy as np

from neurogsp.arrays import Bools, Floats
from neurogsp.errors import InputError, quoted
from neurogsp.imaging.naming import SOLE_MAP, is_mask, session_marks, subject_and_map
from neurogsp.imaging.nifti import Image
from neurogsp.imaging.space import Grid, ImageSpace
from neurogsp.readers.options import SourceFile
from neurogsp.readers.table import Reading, Table

MOST_COMPONENTS = 100  # in one file; more volumes than that are a time series

Sessions = dict[str, dict[str, list[Image]]]  # by subject, then by the map in the file's name


def cohort_maps(
    files: Sequence[SourceFile], subject_keys: Collection[str], mask: str | None, reading: Reading
) -> tuple[Table, ImageSpace]:
    masks, images = _open(files, mask, reading)
    if len(masks) > 1:
        raise InputError(f"{quoted(m.name for m in masks)} are all masks. Send one.")
    usual = Counter(str(image.grid) for image in images).most_common(1)[0][0]
    reference = next(image for image in images if str(image.grid) == usual)
    for image in (*images, *masks):
        reference.grid.require(image.grid, image.name, repr(reference.name))
    sessions = _by_subject(images, subject_keys, ())
    maps = Counter(_maps_of(own) for own in sessions.values()).most_common(1)[0][0]
    _require_maps(sessions, maps, "the others have")
    reading.limits.check("subjects", len(sessions))
    voxels = masks[0].as_mask() if masks else _derived_mask(images, reference.grid)
    origin = repr(masks[0].name) if masks else "the voxels that hold a value in half of the files"
    reading.notes.append(f"The mask is {origin}: {voxels.sum():,} voxels of {quoted(maps)}.")
    if repeated := sum(any(len(s) > 1 for s in own.values()) for own in sessions.values()):
        reading.notes.append(f"Repeat sessions were averaged for {repeated} subjects.")
    space = ImageSpace(reference.grid.affine, voxels, maps)
    return _table(sessions, space, reading), space


def new_maps(
    files: Sequence[SourceFile], subject_keys: Collection[str], space: ImageSpace, reading: Reading
) -> Table:
    """Read through the model's own mask; a mask among the files is not used."""
    _, images = _open(files, None, reading)
    for image in images:
        space.grid.require(image.grid, image.name, "the model")
    stems = {*space.maps, *(name.rpartition("_")[0] for name in space.maps)}
    sessions = _by_subject(images, subject_keys, stems)
    if len(space.maps) == 1:  # a model's only map needs no name, and an unnamed one takes any
        for subject, own in sessions.items():
            if len(names := _maps_of(own)) == 1 and SOLE_MAP in (*names, *space.maps):
                sessions[subject] = {space.maps[0]: next(iter(own.values()))}
    _require_maps(sessions, space.maps, "the model takes")
    return _table(sessions, space, reading)


def _open(
    files: Sequence[SourceFile], mask: str | None, reading: Reading
) -> tuple[list[Image], list[Image]]:
    masks: list[Image] = []
    images: list[Image] = []
    for file in files:
        image = Image(*file)
        reading.unpack(image.unpacked_bytes)
        reading.limits.check(
            "values", image.n_volumes * int(np.prod(image.grid.shape)), repr(file.name)
        )
        if image.n_volumes > MOST_COMPONENTS:
            raise InputError(
                f"{file.name!r} has {image.n_volumes} volumes: it is a scan, not a component "
                "map. Run `neurogsp ica` on the scans and send its maps."
            )
        named = mask in (file.name, PurePosixPath(file.name).name) if mask else is_mask(file.name)
        (masks if named else images).append(image)
    if mask and not masks:
        raise InputError(f"`mask` is {mask!r}, and no NIfTI file has that name.")
    if not images:
        raise InputError(f"{masks[0].name!r} is a mask, and there are no maps. Add the subjects'.")
    return masks, images


def _by_subject(images: list[Image], keys: Collection[str], maps: Collection[str]) -> Sessions:
    sessions: Sessions = {}
    places = Counter((PurePosixPath(i.name).name, *session_marks(i.name)) for i in images)
    by_folder = max(places.values()) > 1
    for image in sorted(images, key=lambda image: image.name):
        subject, name = subject_and_map(image.name, keys, maps, by_folder)
        same = sessions.setdefault(subject, {}).setdefault(name, [])
        for other in same:
            marks = (session_marks(other.name), session_marks(image.name))
            if marks[0] == marks[1] or other.n_volumes != image.n_volumes:
                raise InputError(
                    f"{other.name!r} and {image.name!r} both read as the map {name!r} of "
                    f"{subject!r}. Name files SUBJECT_MAP.nii.gz, and repeats of one map "
                    "SUBJECT_run-2_MAP.nii.gz."
                )
        same.append(image)
    return sessions


def _volume_names(name: str, image: Image) -> list[str]:
    return [name] if image.n_volumes == 1 else [f"{name}_{k + 1}" for k in range(image.n_volumes)]


def _maps_of(own: dict[str, list[Image]]) -> tuple[str, ...]:
    return tuple(v for name in sorted(own) for v in _volume_names(name, own[name][0]))


def _require_maps(sessions: Sessions, maps: Sequence[str], who: str) -> None:
    for subject, own in sessions.items():
        if sorted(_maps_of(own)) != sorted(maps):
            files = quoted(image.name for images in own.values() for image in images)
            raise InputError(
                f"Subject {subject!r} has the maps {quoted(_maps_of(own))} (from {files}), and "
                f"{who} {quoted(maps)}. Send each of those, named like "
                f"'sub-01_{maps[0]}.nii.gz'."
            )


def _derived_mask(images: list[Image], grid: Grid) -> Bools:
    covered = np.zeros(int(np.prod(grid.shape)), np.int32)
    for image in images:
        covered += (np.abs(image.voxels()) > 0).any(axis=0)
    mask: Bools = (2 * covered >= len(images)).reshape(grid.shape)
    if not mask.any():
        raise InputError("No voxel holds a value in half of the maps. Send a mask with them.")
    return mask


def _table(sessions: Sessions, space: ImageSpace, reading: Reading) -> Table:
    shape = (len(sessions), len(space.maps), int(space.mask.sum()))
    reading.limits.check_shape(shape[0], shape[1] * shape[2], "The masked set of maps")
    values = np.empty(shape, np.float32)
    for row, own in zip(values, sessions.values(), strict=True):
        for name, images in own.items():
            volumes = [space.maps.index(volume) for volume in _volume_names(name, images[0])]
            row[volumes] = _mean(images, space.mask)
    places = [repr(next(iter(own.values()))[0].name) for own in sessions.values()]
    names = list(space.feature_names())
    return Table("NIfTI maps", names, values.reshape(shape[0], -1), places=places, ids=[*sessions])


def _mean(images: list[Image], mask: Bools) -> Floats:
    """Over the sessions that have a value; NaN where none has."""
    stack = np.stack([image.voxels(mask) for image in images])
    for image, values in zip(images, stack, strict=True):
        if np.isinf(values).any():
            raise InputError(f"{image.name!r} has an infinite voxel. Use NaN for a missing value.")
        if not (np.abs(values) > 0).any():
            raise InputError(f"{image.name!r} is zero or NaN throughout the mask. Make it again.")
    if len(images) == 1:
        return np.asarray(stack[0])
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(stack, axis=0) / (~np.isnan(stack)).sum(axis=0))

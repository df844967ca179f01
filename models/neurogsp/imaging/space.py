"""The voxel grid of an image dataset, and the way from features back to volumes."""

import gzip
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from neurogsp.arrays import Arrays, Bools, Floats
from neurogsp.errors import InputError

AFFINE_TOLERANCE_MM = 1e-3  # headers store the affine in single precision


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    affine: Floats
    """(4, 4), from voxel indices to millimetres."""

    def __str__(self) -> str:
        sizes = " x ".join(f"{size:g}" for size in np.linalg.norm(self.affine[:3, :3], axis=0))
        origin = ", ".join(f"{mm:g}" for mm in self.affine[:3, 3])
        axes = "".join(
            ("LPI", "RAS")[int(step[axis] > 0)][axis]
            for step in self.affine[:3, :3].T
            for axis in [int(np.abs(step).argmax())]
        )
        voxels = " x ".join(map(str, self.shape))
        return f"{voxels} voxels of {sizes} mm, {axes}, first voxel at ({origin})"

    def require(self, other: "Grid", name: str, owner: str) -> None:
        """Refuse the image `name` unless it lies on this grid, which is that of `owner`."""
        aligned = np.allclose(self.affine, other.affine, rtol=0, atol=AFFINE_TOLERANCE_MM)
        if self.shape != other.shape or not aligned:
            raise InputError(
                f"{name!r} is on another grid: it has {other}, and {owner} has {self}. "
                "Resample it to that grid."
            )


@dataclass(frozen=True, eq=False)
class ImageSpace:
    """The features are the mask's voxels in C order, for one map after another."""

    affine: Floats
    mask: Bools
    maps: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.shape

    @property
    def grid(self) -> Grid:
        return Grid(self.shape, self.affine)

    def feature_names(self) -> tuple[str, ...]:
        voxels = [f"_{i}_{j}_{k}" for i, j, k in np.argwhere(self.mask).tolist()]
        return tuple(name + voxel for name in self.maps for voxel in voxels)

    def volumes(self, values: ArrayLike) -> dict[str, Floats]:
        """One value a feature as a volume for each map; zero outside the mask and for NaN."""
        volumes = np.zeros((len(self.maps), *self.shape), np.float32)
        per_map = np.asarray(values, np.float32).reshape(len(self.maps), -1)
        volumes[:, self.mask] = np.nan_to_num(per_map)
        return dict(zip(self.maps, volumes, strict=True))

    def nifti_files(self, values: ArrayLike) -> dict[str, bytes]:
        """The content of a .nii.gz file for each map."""
        return {name: nifti_bytes(v, self.affine) for name, v in self.volumes(values).items()}

    def to_arrays(self) -> Arrays:
        return {"affine": self.affine, "mask": self.mask, "maps": np.array(self.maps)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self | None:
        if "mask" not in arrays:
            return None
        return cls(arrays["affine"], arrays["mask"], tuple(arrays["maps"].tolist()))


def nifti_bytes(volume: Floats, affine: Floats) -> bytes:
    import nibabel

    image = cast(Any, nibabel).Nifti1Image(volume.astype(np.float32), affine)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)

"""One NIfTI file: its header at once, its voxels on demand."""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from neurogsp.arrays import Bools, Floats
from neurogsp.errors import InputError
from neurogsp.imaging.space import Grid

NIFTI2_HEADER_BYTES = 540


class Image:
    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path
        with self._opened() as image:
            shape, dtype = image.shape, image.get_data_dtype()
            self.grid = Grid(tuple(map(int, shape[:3])), image.affine)
        if len(shape) < 3 or min(shape) < 1 or dtype.kind not in "fiu":
            raise InputError(f"{name!r} is not a 3D or 4D image of real numbers.")
        if not np.isfinite(self.grid.affine).all():
            raise InputError(f"{name!r} has no valid affine. Write it again with its position.")
        self.n_volumes = math.prod(map(int, shape[3:]))
        self.unpacked_bytes: int = math.prod(self.grid.shape) * self.n_volumes * dtype.itemsize

    def voxels(self, mask: Bools | None = None) -> Floats:
        """(volumes, voxels in C order), scaled as the header says."""
        with self._opened() as image:
            data = np.asarray(image.dataobj, np.float32).reshape(*self.grid.shape, -1, order="F")
        return data.reshape(-1, self.n_volumes).T if mask is None else data[mask].T

    def as_mask(self) -> Bools:
        """Voxels that are neither zero nor NaN."""
        if self.n_volumes > 1:
            raise InputError(f"The mask {self.name!r} has {self.n_volumes} volumes; it needs one.")
        mask: Bools = (np.abs(self.voxels()) > 0).reshape(self.grid.shape)
        if not mask.any():
            raise InputError(f"The mask {self.name!r} is empty: every voxel is zero or NaN.")
        return mask

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        # An upload is stored under a number, so nibabel cannot go by its extension.
        opener: Any = gzip.open if self.name.lower().endswith(".gz") else open
        with opener(self.path, "rb") as stream:
            try:
                start = stream.read(4)
                stream.seek(0)
                sizes = (int.from_bytes(start, "little"), int.from_bytes(start, "big"))
                kind: Any = (
                    nibabel.Nifti2Image if NIFTI2_HEADER_BYTES in sizes else nibabel.Nifti1Image
                )
                yield kind.from_stream(stream)
            except (HeaderDataError, WrapStructError, OSError, EOFError, ValueError, zlib.error):
                raise InputError(
                    f"{self.name!r} is damaged, cut short or not NIfTI. Write or copy it again."
                ) from None

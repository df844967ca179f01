"""Simulated files, written as labs' tools write them."""

import zipfile

import nibabel
import numpy as np

BRAINVISA_MEASURES = [
    *(
        f"{measure}_{space}"
        for measure in ("surface", "maxdepth", "meandepth", "hull_junction_length")
        for space in ("talairach", "native")
    ),
    "GM_thickness",
    "opening",
]
AFFINE = np.diag([-3.0, 3.0, 3.0, 1.0])


def written(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def zipped(path, files, root):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, file.relative_to(root))
    return path


def morphometry_file(folder, subject, sulci, values, before_2016=False):
    """`values` is (sulci, BRAINVISA_MEASURES), with NaN where a sulcus was not found."""
    lines = [";".join(["sulcus", "label", "side", *BRAINVISA_MEASURES])]
    if before_2016:
        lines[0] = lines[0].replace("hull_junction_", "")
    for sulcus, row in zip(sulci, values.tolist(), strict=True):
        if not (before_2016 and np.isnan(row).all()):
            lines.append(";".join([sulcus, *sulcus.rsplit("_", 1), *map(repr, row)]))
    name = f"{subject}_default_session_auto_sulcal_morphometry.csv"
    return written(folder / name, "\n".join(lines))


def nifti_file(path, volume, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(np.asarray(volume, np.float32), affine), path)
    return path


def form(*paths):
    """The `files` of an httpx request."""
    return [("file", (path.name, path.read_bytes())) for path in paths]

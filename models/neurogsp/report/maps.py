"""The section of brain slices, for a result that came with NIfTI maps."""

import gzip
from typing import Any

from neurogsp.report.document import Picture, Section
from neurogsp.report.source import Source

SUFFIX = ".nii.gz"
MOST_MAPS = 12


def maps_section(source: Source, measure: str) -> Section:
    space = source.dataset and source.dataset.space
    names = [name for name in source.files if name.endswith(SUFFIX)]
    if not space or not names:
        return Section("Brain maps", [])
    import nibabel

    from neurogsp.report.figures.brain import slices

    pictures = []
    for name in names[:MOST_MAPS]:
        image: Any = nibabel.Nifti1Image.from_bytes(gzip.decompress(source.files[name]))
        svg = slices(image.get_fdata(), space.mask, space.affine, measure)
        title = ", ".join(name.removesuffix(SUFFIX).split("_", 2)[1:]).replace("-vs-", " against ")
        pictures.append(Picture(title, f"From the file {name}.", svg, wide=True))
    guide = (
        "Axial slices with the subject's left on the left; one of them passes through the peak. "
        "No threshold is applied, so colour alone does not mean significance."
    )
    more = "The job's files hold further maps." if len(names) > MOST_MAPS else None
    return Section("Brain maps", [guide, *pictures, more])

"""`neurogsp ica`: runs beside the scans and calls no server."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from neurogsp.imaging.ica import Decomposition
    from neurogsp.imaging.nifti import Image

Item = TypeVar("Item")

WEAK_MATCH = 0.2
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

scans_argument = click.argument(
    "scans", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
out_option = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder for the results.",
)


@click.group()
def command() -> None:
    """Turn preprocessed 4D scans into component maps by group ICA.

    Correct motion and normalise first, with SPM or fMRIPrep.
    """


@command.command()
@scans_argument
@out_option
@click.option(
    "--template",
    "templates",
    multiple=True,
    metavar="NAME=FILE",
    help="Keep the component that best matches this map. Without any, all are kept.",
)
@click.option("--mask", type=EXISTING_FILE, help="By default, the brain that all runs cover.")
@click.option("--components", type=click.IntRange(min=1), help="By default, the MDL estimate.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
def fit(
    scans: tuple[Path, ...],
    out: Path,
    templates: tuple[str, ...],
    mask: Path | None,
    components: int | None,
    seed: int,
) -> None:
    """Decompose a cohort's runs (files or folders) and write each subject's maps."""
    from neurogsp.imaging.ica import fit_ica
    from neurogsp.imaging.nifti import Image
    from neurogsp.imaging.scans import find_runs
    from neurogsp.imaging.space import ImageSpace, nifti_bytes

    _require_empty(out)
    subjects = find_runs(scans)
    runs = [run for own in subjects.values() for run in own]
    named = {name: Image(file, Path(file)) for name, file in _named_files(templates).items()}
    brain = Image(str(mask), mask) if mask else None
    found = fit_ica(runs, named, brain, components, seed, _progress)

    _write_maps(found, subjects, out / "maps")
    space = found.space
    (out / "maps" / "mask.nii.gz").write_bytes(nifti_bytes(space.mask.astype(float), space.affine))
    found.save(out / "decomposition.npz")
    numbers = tuple(f"{k + 1:02}" for k in range(len(found.components)))
    group = ImageSpace(space.affine, space.mask, numbers)
    for number, content in group.nifti_files(found.components).items():
        (out / f"component-{number}.nii.gz").write_bytes(content)

    click.echo(
        f"{len(numbers)} components{'' if components else ' (MDL estimate)'} from {len(runs)} runs "
        f"of {len(subjects)} subjects, over {space.mask.sum():,} voxels."
    )
    for name, k, match in zip(space.maps, found.picked, found.matches, strict=False):
        doubt = "; that is weak, so look at it before use" if match < WEAK_MATCH else ""
        click.echo(f"{name}: component {k + 1}, correlation {match:.2f} with its template{doubt}.")
    click.echo(f"Upload {out / 'maps'} with a table of diagnoses.")
    click.echo(f"For a new subject: neurogsp ica apply {out / 'decomposition.npz'} SCAN --out DIR")


@command.command()
@click.argument("decomposition", type=EXISTING_FILE)
@scans_argument
@out_option
def apply(decomposition: Path, scans: tuple[Path, ...], out: Path) -> None:
    """Write new subjects' maps from a saved decomposition, comparable with the cohort's."""
    from neurogsp.imaging.ica import Decomposition
    from neurogsp.imaging.scans import find_runs

    _require_empty(out)
    found, subjects = Decomposition.load(decomposition), find_runs(scans)
    _write_maps(found, subjects, out)
    click.echo(f"Wrote {len(subjects) * len(found.picked)} maps to {out}.")


def _named_files(templates: Sequence[str]) -> dict[str, str]:
    pairs = [template.partition("=") for template in templates]
    named = {name: file for name, _, file in pairs if name and file}
    if len(named) < len(templates):
        raise click.BadParameter(
            "give each as NAME=FILE with a name of its own, such as dmn=dmn.nii",
            param_hint="--template",
        )
    return named


def _require_empty(folder: Path) -> None:
    """Maps of two decompositions are not comparable, so they must not mix."""
    if folder.exists() and any(folder.iterdir()):
        raise click.BadParameter(f"{folder} is not empty; name a new folder", param_hint="--out")


def _write_maps(found: "Decomposition", runs: Mapping[str, list["Image"]], folder: Path) -> None:
    for own in runs.values():
        found.check(own)
    folder.mkdir(parents=True, exist_ok=True)
    for subject in _progress(list(runs), "Writing maps"):
        for name, content in found.space.nifti_files(found.subject_maps(runs[subject])).items():
            (folder / f"{subject}_{name}.nii.gz").write_bytes(content)


def _progress(items: Sequence[Item], stage: str) -> Iterable[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, stage, console=console, transient=True, disable=not console.is_terminal)

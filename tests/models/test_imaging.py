import gzip
import tracemalloc

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from neurogsp.errors import InputError, LimitError
from neurogsp.imaging.ica import fit_ica
from neurogsp.imaging.naming import scan_subject, subject_and_map
from neurogsp.imaging.nifti import Image
from neurogsp.imaging.order import estimate_order, mdl_order
from neurogsp.imaging.scans import find_runs
from neurogsp.imaging.simulate import SimulatedScanner
from neurogsp.readers import InputSchema, Limits, read_dataset, read_subjects
from neurogsp.readers.subjects import SubjectReader
from tests.support.files import AFFINE, nifti_file, written

SHAPE = (4, 5, 3)
LABELS = "participant_id\tdiagnosis\nsub-0\tHC\nsub-1\tSC\nsub-2\tSC\n"


@pytest.fixture
def maps():
    """(subjects, maps, sessions, *SHAPE), with one slice outside the brain."""
    values = np.random.default_rng(0).normal(size=(3, 2, 2, *SHAPE)).astype(np.float32)
    values[:, :, :, 0] = 0
    return values


@pytest.fixture
def files(tmp_path, maps):
    return [
        written(tmp_path / "participants.tsv", LABELS),
        *(
            nifti_file(tmp_path / f"sub-{i}_run-{k}_{('dmn', 'temporal')[j]}.nii.gz", maps[i, j, k])
            for i, j, k in np.ndindex(3, 2, 2)
        ),
    ]


def test_sessions_are_averaged_and_values_return_to_their_voxels(files, maps):
    dataset = read_dataset(files)
    assert dataset.cohort.X.shape == (3, 2 * 45)
    column = dataset.cohort.features.index("temporal_3_1_2")
    assert_allclose(dataset.cohort.X[:, column], maps[:, 1, :, 3, 1, 2].mean(axis=1))
    content = dataset.space.nifti_files(dataset.cohort.X[2])["temporal"]
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(content))
    assert_allclose(image.get_fdata(), maps[2, 1].mean(axis=0))
    assert_array_equal(image.affine, AFFINE)


def test_new_maps_go_through_the_stored_mask_and_grid(tmp_path, files, maps):
    mask = np.full(SHAPE, np.nan)
    mask[2] = 3
    dataset = read_dataset([*files, nifti_file(tmp_path / "brain_mask.nii", mask)])
    reader = SubjectReader(
        InputSchema.from_arrays(*dataset.schema.to_arrays()), dataset.cohort.features
    )
    temporal = nifti_file(tmp_path / "P_17_temporal.nii", maps[0, 1, 0])
    dmn = nifti_file(tmp_path / "P_17_DMN.nii", maps[0, 0, 0])
    new = read_subjects([temporal, dmn], reader)
    assert new.ids == ["P_17"]
    assert_array_equal(new.X[0], maps[0, :, 0, 2].ravel())
    with pytest.raises(InputError, match="the model takes 'dmn', 'temporal'"):
        read_subjects([temporal], reader)
    for volume, affine in [(maps[0, 0, 0, 1:], AFFINE), (maps[0, 0, 0], np.abs(AFFINE))]:
        with pytest.raises(InputError, match=r"P_17_DMN\.nii' is on another grid"):
            read_subjects([temporal, nifti_file(dmn, volume, affine)], reader)


def test_components_may_share_one_4d_file(tmp_path, maps):
    files = [
        nifti_file(tmp_path / f"sub-{i}.nii", np.moveaxis(maps[i, :, 0], 0, -1)) for i in range(3)
    ]
    dataset = read_dataset([*files, written(tmp_path / "labels.tsv", LABELS)])
    assert_array_equal(dataset.cohort.X, maps[:, :, 0, 1:].reshape(3, -1))
    reader = SubjectReader(dataset.schema, dataset.cohort.features)
    assert_array_equal(read_subjects(files[1:2], reader).X, dataset.cohort.X[1:2])


def test_faulty_maps_are_refused_by_name(tmp_path, files, maps):
    with pytest.raises(InputError, match="'sub-2' has the maps 'dmn' "):
        read_dataset(files[:-2])
    with pytest.raises(InputError, match="both read as the map 'dmn' of 'sub-0'"):
        read_dataset([*files, nifti_file(tmp_path / "old" / files[1].name, maps[0, 0, 0])])
    with pytest.raises(LimitError, match="unpacked bytes"):
        read_dataset(files, limits=Limits(unpacked_bytes=1000))
    with pytest.raises(InputError, match="neurogsp ica"):
        read_dataset([*files, nifti_file(tmp_path / "sub-0_bold.nii", np.ones((*SHAPE, 150)))])
    for content in (b"", b"not an image" * 50, files[1].read_bytes()[:-60]):
        with pytest.raises(InputError, match=r"cut\.nii\.gz' is damaged"):
            read_dataset([files[0], written(tmp_path / "sub-0_cut.nii.gz", content)])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("x/sub-01/ses-a/sub-01_ses-a_desc-dmn_map.nii.gz", ("sub-01", "desc-dmn_map")),
        ("Pitt_0050003_default_mode_run2.nii", ("Pitt_0050003", "default_mode")),
        ("dmn_007.nii", ("007", "dmn")),
        ("maps/007/session1/dmn.nii", ("007", "dmn")),
        ("dmn/007.nii", ("007", "dmn")),
        ("dmn/sub-07.nii", ("sub-07", "dmn")),
        ("unlisted_dmn.nii", ("unlisted", "dmn")),
    ],
)
def test_file_names_give_subject_and_map(name, expected):
    assert subject_and_map(name, {"7", "pitt_0050003"}, by_folder=True) == expected


def test_scan_names_give_the_subject():
    names = ["sub-1_task-a_bold.nii", "patient_a_run-2_bold.nii.gz", "data/p7/func/rest.nii"]
    assert list(map(scan_subject, names)) == ["sub-1", "patient_a", "p7"]


def test_real_templates_are_scaled_and_another_grid_is_refused(tmp_path, shared_data):
    fine, coarse, mask = sorted((shared_data / "formats" / "nifti").iterdir())
    labels = written(tmp_path / "labels.tsv", LABELS)
    first = written(tmp_path / "sub-0_dmn.nii", fine.read_bytes())
    inside = np.nan_to_num(nibabel.load(mask).get_fdata()) != 0
    X = read_dataset([labels, first, mask]).cohort.X
    assert_allclose(X[0], nibabel.load(fine).get_fdata()[inside], rtol=1e-6)
    with pytest.raises(InputError, match=r"sub-1_dmn\.nii' is on another grid.*53 x 63 x 34"):
        read_dataset([labels, first, written(tmp_path / "sub-1_dmn.nii", coarse.read_bytes())])


def test_mdl_allows_for_smoothing():
    rng, mask = np.random.default_rng(0), np.ones((36, 36, 36), bool)
    noise = gaussian_filter(rng.normal(size=(60, *mask.shape)), (0, 1.5, 1.5, 1.5), mode="wrap")
    sources = rng.normal(size=(60, 4)) @ rng.laplace(size=(4, mask.size))
    run = noise.reshape(60, -1) / noise.std() + sources
    run -= run.mean(axis=0)
    assert estimate_order(run, mask) == 4
    assert mdl_order(np.linalg.eigvalsh(run @ run.T)[::-1], mask.size) > 10


def test_group_ica_recovers_every_network_in_flat_memory(tmp_path):
    scanner = SimulatedScanner()
    paths = [scanner.write_run(tmp_path / f"sub-{i}.nii.gz", False, i) for i in range(16)]
    runs = [own[0] for own in find_runs(paths).values()]
    # A template on a finer grid, and of the opposite sign.
    fine = -scanner.networks()["dmn"].repeat(2, axis=0)
    path = nifti_file(tmp_path / "t.nii", fine, scanner.affine * [0.5, 1, 1, 1])
    found = fit_ica(runs, {"dmn": Image("t.nii", path)})

    assert_array_equal(found.space.mask, scanner.brain)
    truth = np.array([network[scanner.brain] for network in scanner.networks().values()])
    assert len(found.components) == len(truth)
    correlations = np.corrcoef(truth, found.components)[:5, 5:]
    assert np.abs(correlations).max(axis=1).min() > 0.9
    assert correlations[0, found.picked[0]] < -0.9

    peaks = []
    for count in (4, 16):
        tracemalloc.start()
        fit_ica(runs[:count], n_components=5)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]

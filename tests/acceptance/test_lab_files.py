"""From the files that labs have to a model and a new subject's posterior, over HTTP."""

import gzip
import io
import zipfile

import nibabel
import numpy as np
import pytest
from click.testing import CliRunner

from neurogsp.imaging.simulate import SimulatedScanner
from neurogsp_service.cli import main
from tests.support.files import form, morphometry_file, written, zipped
from tests.support.server import ok, run_job


def participants(folder, labels):
    rows = "".join(f"{subject}\t{label}\n" for subject, label in labels.items())
    return written(folder / "participants.tsv", "participant_id\tdiagnosis\n" + rows)


@pytest.mark.parametrize(
    ("folder", "measures", "shape", "unmatched"),
    [("freesurfer", "*.tsv", (1035, 90), 77 * ["no_filename"]), ("enigma", "metr*", (20, 89), [])],
)
def test_real_sets_train_as_they_are(api, shared_data, folder, measures, shape, unmatched):
    path = shared_data / "formats" / folder
    dataset = ok(api.post("/v1/datasets", files=form(*path.glob("*.?sv"))))
    assert (dataset["n_subjects"], dataset["n_features"]) == shape
    assert [subject["name"] for subject in dataset["unmatched_subjects"]] == unmatched
    run_job(api, "training", dataset=dataset["id"], name=folder)
    answer = ok(api.post(f"/v1/models/{folder}/predict", files=form(*path.glob(measures))))
    assert len(answer["predictions"]) == shape[0]


def test_a_brainvisa_folder_goes_through_the_papers_quality_control(api, tmp_path):
    sulci = [
        f"{name}_{side}"
        for name in ("INSULA", *(f"S.{k}." for k in range(61)))
        for side in ("left", "right")
    ][:123]
    values = np.random.default_rng(0).normal(20, 2, (123, 123, 10))
    values[::2, 2:12] -= 2
    values[:5, 10:30] = np.nan  # five subjects with 20 misdetections
    values[5:8, 20, 4] = [200, 20, 20]
    values[6, 21, 2] = values[7, 22, 6] = 200  # three with a wild value
    values[np.arange(10, 82), np.arange(51, 123)] = np.nan  # 72 sulci with one miss each
    files = [
        morphometry_file(tmp_path / "study", f"s{i:03}", sulci, v) for i, v in enumerate(values)
    ]
    labels = participants(tmp_path, {f"s{i:03}": ("SC", "HC")[i % 2] for i in range(122)})
    archive = zipped(tmp_path / "study.zip", [*files[:122], labels], tmp_path)

    dataset = ok(api.post("/v1/datasets", files=form(archive), data={"quality": "sulcal"}))
    assert (dataset["n_subjects"], dataset["n_features"]) == (114, 147)
    assert [s["name"] for s in dataset["excluded_subjects"]] == [f"s{i:03}" for i in range(8)]
    assert len(dataset["excluded_features"]) == 3 * 74
    request = {"dataset": dataset["id"], "recipe": "sulcal-svm"}
    result = run_job(api, "validation", permutations=19, **request)["result"]
    assert result["metrics"]["auc"]["value"] > 0.9
    assert result["permutation"]["p_value"] <= 0.05
    run_job(api, "training", name="morphologist", **request)
    (new,) = ok(api.post("/v1/models/morphologist/predict", files=form(files[122])))["predictions"]
    assert (new["id"], new["label"]) == ("s122", "SC")


def test_scans_go_through_group_ica_to_a_new_subjects_posterior(api, tmp_path):
    scanner, out = SimulatedScanner(), tmp_path / "ica"
    for i, run in np.ndindex(20, 2):
        name = f"sub-{i:02}_run-{run}_bold.nii.gz"
        scanner.write_run(tmp_path / "scans" / name, patient=i % 2, seed=2 * i + run)
    templates = [
        f"--template={name}={scanner.write_template(tmp_path / f'{name}.nii.gz', name)}"
        for name in ("dmn", "temporal")
    ]

    def ica(*arguments):
        result = CliRunner().invoke(main, ["ica", *map(str, arguments)])
        assert result.exit_code == 0, result.output
        return result.output

    assert "5 components (MDL estimate)" in ica("fit", tmp_path / "scans", *templates, "--out", out)
    for i, name in [(0, "dmn"), (0, "temporal"), (1, "temporal")]:
        found = nibabel.load(out / "maps" / f"sub-{i:02}_{name}.nii.gz").get_fdata()
        true = scanner.networks(patient=i)[name]
        assert np.corrcoef(found[scanner.brain], true[scanner.brain])[0, 1] > 0.9

    labels = participants(tmp_path, {f"sub-{i:02}": ("HC", "SC")[i % 2] for i in range(20)})
    dataset = ok(api.post("/v1/datasets", files=form(labels, *(out / "maps").iterdir())))
    assert dataset["n_features"] == 2 * scanner.brain.sum()
    run_job(api, "training", dataset=dataset["id"], name="ica-maps")

    scans = [scanner.write_run(tmp_path / f"new{i}.nii.gz", i, seed=100 + i) for i in range(2)]
    ica("apply", out / "decomposition.npz", *scans, "--out", tmp_path / "new")
    maps = sorted((tmp_path / "new").iterdir())
    answer = ok(api.post("/v1/models/ica-maps/predict", files=form(*maps)))["predictions"]
    assert [(p["id"], p["label"]) for p in answer] == [("new0", "HC"), ("new1", "SC")]

    explained = api.post(
        "/v1/models/ica-maps/explain", files=form(*maps[2:]), headers={"Accept": "application/zip"}
    )
    assert explained.is_success, explained.text
    archive = zipfile.ZipFile(io.BytesIO(explained.content))
    name = next(n for n in archive.namelist() if "temporal" in n and "SC" in n)
    volume = nibabel.Nifti1Image.from_bytes(gzip.decompress(archive.read(name))).get_fdata()
    assert scanner.networks()["temporal"].flat[volume.argmax()] > 0.1

    job = run_job(api, "feature-analysis", dataset=dataset["id"], permutations=19)
    t_scores = api.get(f"/v1/jobs/{job['id']}/files/t-scores_SC-vs-HC_temporal.nii.gz").content
    volume = nibabel.Nifti1Image.from_bytes(gzip.decompress(t_scores)).get_fdata()
    weakened = scanner.networks()["temporal"] - scanner.networks(patient=True)["temporal"]
    assert weakened.flat[volume.argmin()] > 0.1

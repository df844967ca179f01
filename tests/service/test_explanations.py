"""Feature analysis and explanations through a real server and worker."""

import csv
import gzip
import io
import json
import zipfile
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from scipy import stats

from neurogsp.analysis.features import analyse_features
from neurogsp.analysis.options import FeatureOptions
from neurogsp.imaging.space import ImageSpace, nifti_bytes
from neurogsp.readers import Dataset
from neurogsp.simulate import noise_cohort, simulate_cohort
from neurogsp_worker import inline
from neurogsp_worker.kinds import feature_analysis
from neurogsp_worker.registry import Registry
from tests.support.server import ok, run_job
from tests.support.services import add_cohort

COHORT = simulate_cohort({"HC": 30, "SC": 30}, 20, effect=2)
NAMES = ["=depth <b>", *COHORT.features[1:]]
SUBJECT = {"id": "007", "features": dict(zip(NAMES, COHORT.X[0].tolist(), strict=True))}
SPACE = ImageSpace(np.diag([3.0, 3, 3, 1]), np.arange(512).reshape(8, 8, 8) % 4 > 0, ("dmn",))
EXPLAIN = "/v1/models/explained/explain"


def table(header, rows):
    return "\n".join(",".join(map(str, row)) for row in [header, *rows])


def voxels(content):
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(content))
    np.testing.assert_array_equal(image.affine, SPACE.affine)
    return image.get_fdata()[SPACE.mask]


@pytest.fixture(scope="module")
def dataset(api):
    rows = zip(COHORT.subjects, np.array(COHORT.classes)[COHORT.y], *COHORT.X.T, strict=True)
    file = ("cohort.csv", table(["subject_id", "diagnosis", *NAMES], rows))
    dataset = ok(api.post("/v1/datasets", files={"file": file}))["id"]
    run_job(api, "training", dataset=dataset, name="explained", recipe="sulcal-svm")
    return dataset


@pytest.fixture(scope="module")
def images(server):
    cohort = simulate_cohort({"HC": 12, "SC": 12}, 384, effect=3)
    cohort = replace(cohort, features=SPACE.feature_names())
    return cohort, Registry(server.registry).datasets.add(Dataset(cohort, space=SPACE)).id


@pytest.mark.usefixtures("dataset")
@pytest.mark.parametrize("method", ["shap", "lime"])
def test_contributions_add_up_to_the_served_probability(api, method):
    served = ok(api.post("/v1/models/explained/predict", json={"subjects": [SUBJECT]}))
    request = {"subjects": [SUBJECT], "method": method, "top": 3, "seed": 4}
    answer = ok(api.post(EXPLAIN, json=request))
    assert (answer["model"], answer["version"], answer["method"]) == ("explained", 1, method)
    (one,) = answer["explanations"]
    assert (one["id"], one["fit"] is None) == ("007", method == "shap")
    for name, p in served["predictions"][0]["probabilities"].items():
        listed = one["contributions"][name]
        assert len(listed) == 3
        assert next(iter(listed)) in NAMES[:2]
        assert one["baseline"][name] + sum(listed.values()) + one["remainder"][
            name
        ] == pytest.approx(p)
    assert ok(api.post(EXPLAIN, json=request)) == answer

    file = table(["subject_id", *NAMES[::-1]], [["007", *COHORT.X[0, ::-1]]])
    form = {"method": method, "top": "3", "seed": "4"}
    assert ok(api.post(EXPLAIN, files={"file": ("new.csv", file)}, data=form)) == answer


@pytest.mark.usefixtures("dataset")
@pytest.mark.parametrize(
    ("fields", "settings", "status", "words"),
    [
        ({"method": "anchors"}, {}, 422, "method"),
        ({"top": 0}, {}, 422, "top"),
        ({"subjects": [{"features": {"depth": 1}}]}, {}, 422, "'depth'"),
        ({"subjects": [SUBJECT] * 1001}, {}, 413, "1,000 at a time"),
        ({}, {"params": {"version": "9"}}, 404, "9"),
        ({}, {"params": {"top": "3"}}, 422, "only `version`"),
        ({}, {"headers": {"Accept": "application/zip"}}, 422, "not trained on images"),
    ],
)
def test_a_refusal_names_its_cause(api, fields, settings, status, words):
    answer = api.post(EXPLAIN, json={"subjects": [SUBJECT]} | fields, **settings)
    assert (answer.status_code, words in answer.text) == (status, True), answer.text


def test_feature_analysis_job(api, dataset):
    job = run_job(api, "feature-analysis", dataset=dataset, positive="HC", top=5)
    result = job["result"]
    assert (result["classes"], len(result["features"])) == (["SC", "HC"], 5)
    assert {feature["name"] for feature in result["features"][:2]} == set(NAMES[:2])
    assert result["features"][0]["effect_size"] < 0
    text = api.get(f"/v1/jobs/{job['id']}/files/features.csv").text
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["name"] for row in rows} == {"'=depth <b>", *NAMES[1:]}
    assert float(rows[0]["p_value"]) == result["features"][0]["p_value"]


def test_the_parts_of_a_job_give_the_librarys_result(jobs, monkeypatch):
    monkeypatch.setattr(feature_analysis, "_WORK_IN_PART", 1)
    cohort = noise_cohort({"a": 9, "b": 12, "c": 8}, 100)
    request = {"dataset": add_cohort(jobs, cohort), "permutations": 70, "seed": 3}
    job = inline.run_job(jobs, "feature-analysis", **request)
    assert jobs.result(job) == analyse_features(cohort, FeatureOptions(permutations=70), 3).result


def test_cohort_explanation_job(api, dataset):
    result = run_job(api, "explanation", dataset=dataset, recipe="sulcal-svm")["result"]
    assert {feature["name"] for feature in result["features"][:2]} == set(NAMES[:2])
    assert [subject["id"] for subject in result["subjects"]] == list(COHORT.subjects)
    refused = api.post("/v1/jobs/explanation", json={"dataset": dataset, "folds": 1})
    assert refused.status_code == 422


def test_jobs_on_images_come_with_maps(api, images):
    cohort, dataset = images
    job = run_job(api, "feature-analysis", dataset=dataset, permutations=20)
    content = api.get(f"/v1/jobs/{job['id']}/files/t-scores_SC-vs-HC_dmn.nii.gz").content
    expected = stats.ttest_ind(cohort.X[cohort.y == 1], cohort.X[cohort.y == 0], equal_var=False)
    np.testing.assert_allclose(voxels(content), expected.statistic, rtol=1e-6)

    job = run_job(api, "explanation", dataset=dataset)
    content = api.get(f"/v1/jobs/{job['id']}/files/shap-importance_SC_dmn.nii.gz").content
    assert cohort.features[voxels(content).argmax()] == job["result"]["features"][0]["name"]


def test_a_subjects_map_is_explained_as_a_map(api, images):
    cohort, dataset = images
    run_job(api, "training", dataset=dataset, name="explained-maps")
    file = ("sub-01_dmn.nii.gz", nifti_bytes(SPACE.volumes(cohort.X[0])["dmn"], SPACE.affine))
    path, accept = "/v1/models/explained-maps/explain", {"Accept": "application/zip"}
    answer = api.post(path, files={"file": file}, headers=accept)
    assert answer.is_success, answer.text
    with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
        (one,) = json.loads(archive.read("explanations.json"))["explanations"]
        values = voxels(archive.read("sub-01/shap_SC_dmn.nii.gz"))
    expected = [one["contributions"]["SC"][name] for name in cohort.features]
    np.testing.assert_allclose(values, expected, rtol=1e-5)

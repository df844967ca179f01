"""A real table through a real server and worker."""

import pytest

from tests.support.server import ok, run_job


@pytest.fixture(scope="module")
def mriqc(api, shared_data):
    table = (shared_data / "tables" / "cnp-mriqc.csv").read_bytes()
    return ok(api.post("/v1/datasets", files={"file": ("cnp-mriqc.csv", table)}))["id"]


def test_validation_has_the_public_fields_and_finds_the_scanner_confound(api, mriqc):
    scheme = {"method": "k-fold", "folds": 5, "repeats": 1}
    result = run_job(api, "validation", dataset=mriqc, scheme=scheme, permutations=19)["result"]
    for name in ("accuracy", "balanced_accuracy", "auc", "log_loss", "brier"):
        assert set(result["metrics"][name]) == {"value", "low", "high", "chance"}
    assert sum(map(sum, result["confusion_matrix"])) == len(result["out_of_fold"]) == 221
    test = result["permutation"]
    assert (test["statistic"], test["within_site"], test["p_value"]) == ("auc", True, 1 / 20)
    assert test["observed"] > max(test["null_scores"])
    assert result["confounds"][0]["variables"] == ["site"]
    assert result["confounds"][0]["p_value"] < 0.001


def test_combat_with_leave_site_out_is_a_422(api, mriqc):
    recipe, scheme = {"prepare": {"harmonise": True}}, {"method": "leave-site-out"}
    answer = api.post(
        "/v1/jobs/validation", json={"dataset": mriqc, "recipe": recipe, "scheme": scheme}
    )
    assert answer.status_code == 422
    assert "ComBat" in answer.json()["detail"]

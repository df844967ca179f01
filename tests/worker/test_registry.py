import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from neurogsp.errors import InputError
from neurogsp.model import Model
from neurogsp.readers import InputSchema
from neurogsp.training import train
from neurogsp_worker.errors import Conflict, Damaged, NotFound
from neurogsp_worker.registry import Registry, manifest
from neurogsp_worker.registry.metadata import ModelMetadata
from neurogsp_worker.registry.version import Provenance

UNSAFE = ["", ".", "..", "../x", "a/b", "a\\b", "/etc", ".hidden", "a\n", "a\0", "é", "a" * 65]


@pytest.fixture(scope="module")
def model(cohort):
    return train(cohort)


@pytest.fixture
def models(tmp_path):
    return Registry(tmp_path / "registry").models


@pytest.fixture
def add(models, model):
    def add(job, name="m"):
        origin = Provenance(job=job, datasets={}, class_counts={}, recipe={}, seed=0, libraries={})
        return models.add(name, model, InputSchema(), origin)

    return add


def test_a_stored_model_gives_the_same_posteriors(add, models, model, cohort):
    add("a")
    loaded = models.load("m").model
    assert np.array_equal(loaded.posteriors(cohort.X), model.posteriors(cohort.X))


def test_only_the_first_version_is_promoted_by_itself(add, models):
    assert [add("a"), add("b"), add("a")] == [1, 2, 1]
    assert models.index("m").aliases == {"production": 1}


def test_racing_jobs_and_their_retries_get_one_version_each(add, models):
    with ThreadPoolExecutor(6) as threads:
        numbers = list(threads.map(add, "aabbcc"))
    assert numbers[::2] == numbers[1::2]
    assert models.index("m").versions == sorted(numbers[::2]) == [1, 2, 3]
    assert len(models.history("m")) == 1


def test_history_tells_what_was_in_production(add, models):
    for job in "abc":
        add(job)
    models.set_alias("m", "production", 2, by="lab")
    models.set_alias("m", "production", 2, by="again")
    models.set_alias("m", "production", 3, by="lab")
    models.rollback("m", by="clinic")
    models.rollback("m", by="clinic")
    with pytest.raises(Conflict, match="no earlier version"):
        models.rollback("m")
    models.delete("m", by="admin")
    assert [(c.action, c.previous, c.version, c.by) for c in models.history("m")] == [
        ("promote", None, 1, "a"),
        ("promote", 1, 2, "lab"),
        ("promote", 2, 3, "lab"),
        ("rollback", 3, 2, "clinic"),
        ("rollback", 2, 1, "clinic"),
        ("delete-model", None, None, "admin"),
    ]


def test_racing_promotions_are_all_recorded(add, models):
    add("a")
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: models.set_alias("m", f"site{n}", 1), range(8)))
    assert len(models.index("m").aliases) == len(models.history("m")) == 9


def test_a_served_version_cannot_be_deleted_and_numbers_are_never_reused(add, models, tmp_path):
    for job in "abc":
        add(job)
    models.set_alias("m", "production", 2)
    models.set_alias("m", "production", 3)
    with pytest.raises(Conflict, match="production"):
        models.delete_version("m", 3)
    with pytest.raises(Conflict, match="cannot be removed"):
        models.remove_alias("m", "production")
    models.delete_version("m", 2)
    models.rollback("m")
    assert models.index("m").aliases == {"production": 1}
    models.delete("m")
    assert models.page().items == []
    assert not list(tmp_path.rglob("*.npz"))
    assert add("d") == 4
    assert models.index("m").aliases == {"production": 4}


@pytest.mark.parametrize("name", UNSAFE)
def test_names_cannot_leave_the_registry(add, models, tmp_path, name):
    add("a")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="cannot be a name"):
        add("b", name)
    with pytest.raises(InputError, match="cannot be a name"):
        models.set_alias("m", name, 1)
    registry = Registry(tmp_path / "registry")
    for call in (models.load, models.delete, registry.datasets.remove_files, registry.results.read):
        with pytest.raises(NotFound):
            call(name)
    assert sorted(tmp_path.rglob("*")) == before


def test_an_alias_is_never_numeric(add, models):
    add("a")
    with pytest.raises(InputError, match="version number"):
        models.set_alias("m", "2", 1)


@pytest.mark.parametrize("harm", ["flip", "truncate", "remove"])
def test_damage_to_any_file_of_a_version_is_detected(add, models, tmp_path, harm):
    add("a"), add("b")
    files = sorted((tmp_path / "registry/models/m/versions/2").iterdir())
    assert {file.suffix for file in files} == {".json", ".npz"}
    for file in files:
        intact = file.read_bytes()
        position = intact.index(b"features") if file.name == "manifest.json" else len(intact) // 2
        file.write_bytes(intact[:position])
        if harm == "flip":
            file.write_bytes(
                intact[:position] + bytes([intact[position] ^ 1]) + intact[position + 1 :]
            )
        elif harm == "remove":
            file.unlink()
        with pytest.raises(Damaged, match=file.name):
            models.load("m", 2)
        with pytest.raises(Damaged):
            models.set_alias("m", "production", 2)
        file.write_bytes(intact)
    assert models.load("m").version == 1


def test_a_library_change_that_alters_predictions_is_detected(add, models, monkeypatch):
    add("a")
    posteriors = Model.posteriors
    monkeypatch.setattr(Model, "posteriors", lambda *arguments: posteriors(*arguments) * 1.001)
    with pytest.raises(Damaged, match="check predictions"):
        models.load("m")


def test_a_newer_format_is_refused(add, models, monkeypatch):
    add("a")
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "FORMAT_VERSION", 99)
        add("b")
    with pytest.raises(Damaged, match="format version 99"):
        models.load("m", 2)


def test_metadata(add, models):
    add("a")
    codes = [{"system": "http://snomed.info/sct", "code": "58214004"}]
    models.set_metadata("m", ModelMetadata(class_codes={"SC": codes}))
    assert models.metadata("m").class_codes["SC"][0].code == "58214004"
    with pytest.raises(InputError, match="'XX'"):
        models.set_metadata("m", ModelMetadata(class_codes={"XX": codes}))


def test_pages_of_models_skip_deleted_ones(add, models):
    for name in "abcd":
        add(name, name)
    models.delete("a"), models.delete("d")
    first = models.page(limit=1)
    second = models.page(first.next, 1)
    assert [page.items[0].name for page in (first, second)] == ["b", "c"]
    assert second.next is None


def test_a_damaged_dataset_is_not_used_but_can_be_deleted(jobs, dataset):
    folder = jobs.registry.datasets.require(dataset)
    assert json.loads((folder / "manifest.json").read_text())["format_version"] == 1
    shutil.copy(folder / "1.npy", folder / "0.npy")
    with pytest.raises(Damaged, match=r"0\.npy"):
        jobs.registry.datasets.load(dataset)
    (folder / "manifest.json").write_text("{}")
    jobs.delete_dataset(dataset)
    assert not folder.exists()


def test_a_folder_that_is_deleted_during_a_read_is_not_called_damaged(add, tmp_path):
    add("a")
    folder = tmp_path / "registry" / "models" / "m" / "versions" / "1"
    opened = manifest.read_manifest(folder, "Model m")
    shutil.rmtree(folder)
    with pytest.raises(NotFound):
        opened.verified("model.json")

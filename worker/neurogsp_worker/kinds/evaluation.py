"""Evaluation: a stored model scored on a dataset that it was not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from neurogsp.cohort import Cohort, Context
from neurogsp.errors import InputError
from neurogsp.readers import Dataset
from neurogsp.readers.names import bare, category_key, spellings
from neurogsp.readers.repeats import check_duplicate_rows
from neurogsp.readers.subjects import OTHER_COLUMN, SubjectReader
from neurogsp.validation import outcomes
from neurogsp.validation.settings import EvaluationSettings
from neurogsp_worker.errors import Damaged, NotFound
from neurogsp_worker.kinds.base import Job, JobRequest, Kind, PartOutput, Plan
from neurogsp_worker.names import Name
from neurogsp_worker.registry import Registry
from neurogsp_worker.registry.models import PRODUCTION
from neurogsp_worker.registry.version import StoredModel

if TYPE_CHECKING:
    from neurogsp.validation import evaluation

_COLUMNS_COMPARED = 200


class EvaluationRequest(EvaluationSettings, JobRequest):
    model: Name
    version: int | str = PRODUCTION
    """A number or an alias. An alias is settled when the job is accepted."""


class ModelEvaluation(outcomes.EvaluationResult):
    model: str
    version: int


class Evaluation(Kind[EvaluationRequest, ModelEvaluation]):
    """Score a stored model on another dataset: external validation.

    Features and classes are matched by name. A dataset that holds one of the model's training
    subjects is refused.
    """

    name = "evaluation"
    Request = EvaluationRequest
    Result = ModelEvaluation

    def pin(self, request: EvaluationRequest, registry: Registry) -> EvaluationRequest:
        version = registry.models.index(request.model).resolve(request.version)
        return request.model_copy(update={"version": version})

    def plan(self, job: Job[EvaluationRequest]) -> Plan:
        work, _ = _prepare(job)
        work.check()
        return Plan(memory=5 * 8 * job.cohort.X.size, finish_stage="scoring")

    def finish(self, job: Job[EvaluationRequest], outputs: Sequence[PartOutput]) -> ModelEvaluation:
        work, notes = _prepare(job)
        result, request = work.finish(notes, job.progress), job.request
        return ModelEvaluation(**dict(result), model=request.model, version=int(request.version))


def _prepare(job: Job[EvaluationRequest]) -> tuple["evaluation.Evaluation", list[str]]:
    from neurogsp.validation import evaluation

    request = job.request
    stored = job.registry.models.load(request.model, request.version)
    if stored.schema.space and job.dataset.space:
        stored.schema.space.grid.require(job.dataset.space.grid, "the dataset", "the model")
    cohort = evaluation.aligned(_respelt(job.cohort, stored), stored.model)
    positive = request.positive or stored.info.provenance.positive
    work = evaluation.Evaluation(stored.model, cohort, request, request.seed, positive)
    return work, _check_new(job, cohort, stored)


def _respelt(cohort: Cohort, stored: StoredModel) -> Cohort:
    """With names spelt as they were in training, as a prediction would have them."""
    model, context, n = stored.model, cohort.context, len(cohort.y)
    reader = SubjectReader(stored.schema, model.features, model.needs_site, model.needs_covariates)
    usual = spellings(model.classes)
    classes = tuple(usual.get(category_key(name), name) for name in cohort.classes)
    places = [reader.position(name) for name in cohort.features]
    features = tuple(
        name if place is None or place == OTHER_COLUMN else model.features[place]
        for name, place in zip(cohort.features, places, strict=True)
    )
    if model.needs_site or model.needs_covariates:
        columns = {name: values.tolist() for name, values in context.covariates.items()}
        needed = reader.subjects(
            np.broadcast_to(0.0, (n, len(model.features))),
            cohort.subjects,
            None if context.site is None else context.site.tolist(),
            [{name: values[i] for name, values in columns.items()} for i in range(n)],
        ).context
        respelt = set(map(bare, needed.covariates))
        others = {k: v for k, v in context.covariates.items() if bare(k) not in respelt}
        site = context.site if needed.site is None else needed.site
        context = Context(site, {**needed.covariates, **others})
    return replace(cohort, classes=classes, features=features, context=context)


def _check_new(job: Job[EvaluationRequest], cohort: Cohort, stored: StoredModel) -> list[str]:
    """Refuse the model's own training subjects, and return what could not be ruled out."""
    datasets, trained_on, notes = job.registry.datasets, stored.info.provenance.datasets, []
    if any(datasets.info(id_).sha256 in trained_on.values() for id_ in job.request.dataset_ids):
        raise _seen("was trained on this dataset")
    for dataset_id in trained_on:
        try:
            training = datasets.load(dataset_id, verify_arrays=False)
        except (NotFound, Damaged):
            notes.append(
                f"Training dataset {dataset_id} can no longer be read, so these subjects could not "
                "be checked against it."
            )
            continue
        _check_rows(cohort, training.cohort)
        if shared := _shared_names(job.dataset, training):
            notes.append(
                f"{shared} subject ids or group names also occur in training dataset {dataset_id}. "
                "If they are the same people or their relatives, these scores are too high."
            )
    return notes


def _check_rows(cohort: Cohort, training: Cohort) -> None:
    column = {name: j for j, name in enumerate(training.features)}
    shared = [j for j, name in enumerate(cohort.features) if name in column]
    shared = shared[:: max(1, len(shared) // _COLUMNS_COMPARED)]
    old = training.X[:, [column[cohort.features[j]] for j in shared]]
    # Single precision, so that a row is known again however its file stored it.
    both = np.vstack([old, cohort.X[:, shared]]).astype(np.float32)
    sides = np.repeat(["old", "new"], [len(old), len(cohort.y)])
    try:
        check_duplicate_rows(both, [*training.subjects, *cohort.subjects], sides)
    except InputError:
        raise _seen("was trained on a subject with the same features as one of these") from None


def _shared_names(new: Dataset, old: Dataset) -> int:
    def names(dataset: Dataset) -> set[str]:
        ids = () if dataset.description.numbered else dataset.cohort.subjects
        return {*ids, *(() if dataset.group_names is None else dataset.group_names.tolist())}

    return len(names(new) & names(old))


def _seen(how: str) -> InputError:
    return InputError(
        f"The model {how}, so its scores would be too high. Upload only new subjects, or run a "
        "validation job."
    )

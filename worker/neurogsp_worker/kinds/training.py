"""Training: datasets and a recipe in, a model version out."""

from collections.abc import Sequence

from neurogsp.model import Summary
from neurogsp.recipe import RecipeInput, resolve
from neurogsp.spec import Record
from neurogsp.versions import library_versions
from neurogsp_worker.kinds.base import Job, JobRequest, Kind, PartOutput, Plan
from neurogsp_worker.names import Name
from neurogsp_worker.registry.version import Provenance


class TrainingRequest(JobRequest):
    name: Name
    """The model that gets a new version. Its first version becomes `production`."""
    recipe: RecipeInput = "auto"


class TrainingResult(Record):
    model: str
    version: int
    aliases: list[str]
    """Those that named this version when it was stored."""
    classes: list[str]
    class_counts: dict[str, int]
    n_features: int
    summary: Summary


class Training(Kind[TrainingRequest, TrainingResult]):
    """Fit a recipe to a cohort and store it as the next version of a model.

    Only a model's first version is served without being promoted. To add subjects to a model,
    name the old and the new datasets together.
    """

    name = "training"
    Request = TrainingRequest
    Result = TrainingResult

    def warm_up(self) -> None:
        from neurogsp.simulate import simulate_cohort
        from neurogsp.training import train

        train(simulate_cohort({"a": 20, "b": 20}, n_features=8), resolve("auto"))

    def plan(self, job: Job[TrainingRequest]) -> Plan:
        from neurogsp.training import check_training, training_memory

        recipe = resolve(job.request.recipe)
        check_training(job.cohort, recipe, job.request.seed)
        n, m = job.cohort.X.shape
        return Plan(memory=training_memory(n, m, recipe), finish_stage="training")

    def finish(self, job: Job[TrainingRequest], outputs: Sequence[PartOutput]) -> TrainingResult:
        from neurogsp.training import train

        request, models = job.request, job.registry.models
        model = train(job.cohort, resolve(request.recipe), request.seed, progress=job.progress)
        origin = Provenance(
            job=job.id,
            datasets={id_: job.registry.datasets.info(id_).sha256 for id_ in request.dataset_ids},
            class_counts=job.cohort.counts,
            positive=request.positive,
            recipe=model.recipe.model_dump(mode="json"),
            seed=request.seed,
            libraries=library_versions(),
            study=request.study,
        )
        job.seal()
        version = models.add(request.name, model, job.dataset.schema, origin)
        aliases = models.index(request.name).aliases
        return TrainingResult(
            model=request.name,
            version=version,
            aliases=[alias for alias, target in aliases.items() if target == version],
            classes=list(model.classes),
            class_counts=job.cohort.counts,
            n_features=len(model.features),
            summary=model.summary,
        )

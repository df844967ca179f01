"""`python -m tests.worker.store_registry` keeps a simulated registry in the present format.

Run it when FORMAT_VERSION goes up. The archives of released formats must never be remade.
"""

import json
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from neurogsp.recipe import PRESETS
from neurogsp.simulate import simulate_cohort
from neurogsp_worker.backup import backup
from neurogsp_worker.inline import run_job
from neurogsp_worker.jobs import Jobs
from neurogsp_worker.kinds.training import TrainingRequest
from neurogsp_worker.registry.manifest import FORMAT_VERSION
from tests.support.services import add_cohort, scratch_settings

STORED = Path(__file__).parent / "stored"
ADJUSTED = {"prepare": {"regress_out": ["age"], "harmonise": True}, "classifier": {"method": "mlp"}}


def fill(folder):
    cohort = simulate_cohort({"HC": 14, "BI": 12, "SC": 12}, n_features=12)
    with closing(Jobs(scratch_settings(folder / "registry"))) as jobs:
        dataset, models, posteriors = add_cohort(jobs, cohort), jobs.registry.models, {}
        for recipe in [*PRESETS, ADJUSTED]:
            job = run_job(jobs, "training", dataset=dataset, name="m", recipe=recipe)
            stored = models.load("m", jobs.result(job).version)
            posteriors[stored.version] = stored.model.posteriors(cohort.X, cohort.context).tolist()
        models.set_alias("m", "production", 2)
        jobs.result(run_job(jobs, "validation", dataset=dataset, permutations=19))
        jobs.submit("training", TrainingRequest(dataset=dataset, name="m"))
        backup(jobs.settings, folder / "backup.tar")
    (folder / "expected.json").write_text(
        json.dumps({"dataset": dataset, "posteriors": posteriors})
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        fill(Path(scratch))
        with tarfile.open(STORED / f"format-{FORMAT_VERSION}.tar.xz", "w:xz") as archive:
            archive.add(scratch, ".")

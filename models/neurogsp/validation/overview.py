"""What every result says about its cohort."""

from collections.abc import Sequence

import numpy as np

from neurogsp.cohort import Cohort
from neurogsp.steps.prepare import Prepare
from neurogsp.validation.confounds import confounds
from neurogsp.validation.outcomes import Outcome


def overview(
    cohort: Cohort, prepare: Prepare | None, positive: str | None, seed: int, notes: Sequence[str]
) -> Outcome:
    present = [name for name, count in cohort.counts.items() if count]
    return Outcome(
        classes=list(cohort.classes),
        positive=positive,
        counts=cohort.counts,
        n_subjects=len(cohort.y),
        n_features=len(cohort.features),
        n_groups=None if cohort.groups is None else len(np.unique(cohort.groups)),
        seed=seed,
        confounds=confounds(cohort.narrow(present), prepare, seed),
        notes=list(notes),
    )

"""What a report knows besides the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from neurogsp.analysis.cohort_table import cohort_table
from neurogsp.analysis.results import CohortTable
from neurogsp.readers import Dataset
from neurogsp.report.study import Study
from neurogsp.report.words import class_sizes, counted
from neurogsp.versions import library_versions


@dataclass(frozen=True)
class Source:
    dataset: Dataset | None = None
    """Gives the cohort table, the exclusions and the voxel grid."""
    study: Study = field(default_factory=Study)
    name: str = ""
    """The user's name for the data."""
    model: str = ""
    """The name and version of the stored model that the report is about."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Those that came with the result. NIfTI maps among them are drawn as slices."""
    libraries: Mapping[str, str] = field(default_factory=library_versions)
    made: datetime | None = None
    provenance: Sequence[tuple[str, str]] = ()
    """Ids and checksums, by what they identify."""
    names_subjects: bool = True
    """False gives counts where there would be subjects' ids."""

    def cohort_table(self, classes: Sequence[str]) -> CohortTable | None:
        if self.dataset is None:
            return None
        cohort = self.dataset.cohort
        # Without its features, narrowing a large cohort copies nothing.
        present = [name for name in classes if name in cohort.classes]
        return cohort_table(replace(cohort, X=cohort.X[:, :0], features=()).narrow(present))

    def subtitle(self, counts: Mapping[str, int], n_features: int) -> str:
        parts = [
            self.name,
            f"{counted(sum(counts.values()), 'subject')} ({class_sizes(counts)})",
            counted(n_features, "feature"),
            f"{self.made.day} {self.made:%B %Y}" if self.made else "",
        ]
        return " · ".join(filter(None, parts))

"""What only the researcher can say about a study: the TRIPOD+AI items that no data shows."""

from typing import Annotated

from pydantic import Field

from neurogsp.spec import Spec

Statement = Annotated[str | None, Field(max_length=4000)]


class Study(Spec):
    """Printed in reports and model cards, which say "not provided" for an item left out."""

    title: Annotated[str | None, Field(max_length=200)] = None
    simulated: bool = False
    """Marks the report as one of simulated data."""
    intended_use: Statement = None
    """What the model is for, who will use it, and where in the care pathway."""
    target_population: Statement = None
    data_source: Statement = None
    """Where and when the data were collected, and by what design."""
    setting: Statement = None
    eligibility: Statement = None
    outcome_definition: Statement = None
    """How the diagnoses were made, by whom, and whether blind to the features."""
    sample_size_rationale: Statement = None
    fairness: Statement = None
    limitations: Statement = None
    ethical_approval: Statement = None
    funding: Statement = None
    conflicts_of_interest: Statement = None
    protocol: Statement = None
    registration: Statement = None
    data_sharing: Statement = None
    code_sharing: Statement = None
    patient_involvement: Statement = None

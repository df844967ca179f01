"""Scores subjects and renders the answer, off the event loop when there are many."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from neurogsp.readers.subjects import Subjects
from neurogsp_service.predictions.answer import Answer
from neurogsp_service.predictions.catalog import Served
from neurogsp_service.predictions.schemas import PredictOptions
from neurogsp_service.services import Services

Rendered = TypeVar("Rendered")

INLINE_SUBJECTS = 2_000
INLINE_VALUES = 500_000


async def score(
    services: Services,
    served: Served,
    subjects: Subjects,
    options: PredictOptions,
    render: Callable[[Answer], Rendered],
) -> Rendered:
    def work() -> tuple[int, Rendered]:
        answer = Answer.of(served, subjects, options)
        return answer.n_flagged, render(answer)

    n = len(subjects.ids)
    inline = n <= INLINE_SUBJECTS and subjects.X.size <= INLINE_VALUES
    flagged, rendered = work() if inline else await asyncio.to_thread(work)
    services.metrics.count_subjects(served.name, n, flagged)
    return rendered

"""Self-contained HTML reports of results, and model cards."""

from typing import TYPE_CHECKING

from neurogsp.lazy import lazy_names
from neurogsp.report.study import Study

if TYPE_CHECKING:
    from neurogsp.report.kinds import make_report

__all__ = ["Study", "make_report"]

__getattr__ = lazy_names(__name__, make_report="kinds")

"""Self-contained HTML reports of results, and model cards."""

from typing import TYPE_CHECKING, Any

from neurogsp.report.study import Study

if TYPE_CHECKING:
    from neurogsp.report.kinds import make_report

__all__ = ["Study", "make_report"]


def __getattr__(name: str) -> Any:
    """Matplotlib loads only when a report is made."""
    if name != "make_report":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from neurogsp.report.kinds import make_report

    return make_report

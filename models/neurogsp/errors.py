"""Errors that the caller can mend."""

from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the fix."""


class LimitError(InputError):
    """The input is past a stated limit."""


def quoted(names: Iterable[object], most: int = 10) -> str:
    """Names for an error message, cut short when there are many."""
    listed = list(names)
    shown = ", ".join(repr(str(name)[:80]) for name in listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most} more"


def subject_name(subject_id: str | None, row: int) -> str:
    return f"Subject {subject_id[:80]!r}" if subject_id else f"Subject {row + 1}"

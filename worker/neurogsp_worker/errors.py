"""Failures that are not the input's fault. Their messages are fit to show to the caller."""

import errno


class WorkerError(Exception):
    """The base of the errors below."""


class NotFound(WorkerError):
    """No such dataset, model, version, alias, job or file."""


class Conflict(WorkerError):
    """The request contradicts the present state."""


class QueueFull(WorkerError):
    """The cap on unfinished jobs is reached."""

    retry_after_seconds = 10


class Unavailable(WorkerError):
    """The database cannot be reached."""


class Damaged(WorkerError):
    """A stored file is not what was written, so it is not used."""


class StorageError(WorkerError):
    """The registry's disk refused a write."""

    @classmethod
    def from_os_error(cls, error: OSError) -> "StorageError":
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return cls("The registry's disk is full. Nothing was stored; free space and try again.")
        return cls(f"The registry's disk refused a write ({error.strerror}). Nothing was stored.")


class Interrupted(BaseException):
    """Unwinds work that is no longer wanted, past any `except Exception` on the way."""

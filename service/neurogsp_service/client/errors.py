from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neurogsp_service.client.answers import Job


class ClientError(Exception):
    """The base of the errors below."""


class Unreachable(ClientError):
    """No answer came from the server."""


class ApiError(ClientError):
    """The server refused or failed. The message is its own account of the cause and the fix."""

    def __init__(
        self, detail: str, status: int, request_id: str | None, retry_after: float
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.request_id = request_id
        self.retry_after = retry_after


class JobFailed(ClientError):
    """A job that was waited for failed or was cancelled."""

    def __init__(self, job: "Job") -> None:
        ending = f"failed: {job.error}" if job.status == "failed" else "was cancelled."
        super().__init__(f"Job {job.id} {ending}")
        self.job = job

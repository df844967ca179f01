"""What the server stores: datasets, jobs and models."""

import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from neurogsp_service.client.answers import (
    Change,
    DatasetDeletion,
    DatasetDetail,
    DatasetInfo,
    Job,
    ModelDetail,
    ModelIndex,
    ModelVersion,
)
from neurogsp_service.client.connection import Connection, path
from neurogsp_service.client.errors import ClientError, JobFailed
from neurogsp_service.client.requests import Json, UploadOptions, Version
from neurogsp_service.client.uploads import OnSent, Paths, multipart

PRODUCTION = "production"
PROGRESS_INTERVAL_S = 0.5


@dataclass(frozen=True)
class Datasets:
    _server: Connection

    def upload(
        self, files: Paths, on_sent: OnSent | None = None, **options: Unpack[UploadOptions]
    ) -> DatasetDetail:
        """One or more files or folders, joined on the subject id."""
        body = multipart(files, options, on_sent)
        return self._server.ask(DatasetDetail, "POST", path("datasets"), **body)

    def list(self) -> Iterator[DatasetInfo]:
        return self._server.pages(DatasetInfo, path("datasets"))

    def get(self, dataset: str) -> DatasetDetail:
        return self._server.ask(DatasetDetail, "GET", path("datasets", dataset))

    def delete(self, dataset: str) -> DatasetDeletion:
        """Its jobs, results and reports go too. Its models stay."""
        return self._server.ask(DatasetDeletion, "DELETE", path("datasets", dataset))


@dataclass(frozen=True)
class Jobs:
    _server: Connection

    def submit(self, kind: str, idempotency_key: str | None = None, **request: Any) -> Job:
        """Returns at once. A retry after a lost answer makes no second job."""
        headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
        route = path("jobs", kind)
        return self._server.patiently(
            partial(self._server.ask, Job, "POST", route, json=request, headers=headers)
        )

    def get(self, job: str, wait: float = 0) -> Job:
        """`wait` lets the server hold the answer for that many seconds, or until the job ends."""
        return self._server.ask(Job, "GET", path("jobs", job), params={"wait": wait})

    def wait(
        self,
        job: str,
        on_progress: Callable[[Job], object] | None = None,
        timeout: float = float("inf"),
    ) -> Job:
        """The job once it has succeeded. Raises JobFailed, or TimeoutError with the job running."""
        deadline = time.monotonic() + timeout
        while True:
            hold = min(PROGRESS_INTERVAL_S if on_progress else 30, deadline - time.monotonic())
            latest = self._server.patiently(partial(self.get, job, max(hold, 0)))
            if on_progress:
                on_progress(latest)
            if latest.status == "succeeded":
                return latest
            if latest.ended:
                raise JobFailed(latest)
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Job {job} is still {latest.status} after {timeout:g} s.")

    def list(
        self, status: str | None = None, kind: str | None = None, dataset: str | None = None
    ) -> Iterator[Job]:
        """Newest first, without their results."""
        return self._server.pages(Job, path("jobs"), status=status, kind=kind, dataset=dataset)

    def cancel(self, job: str) -> Job:
        return self._server.ask(Job, "POST", path("jobs", job, "cancel"))

    def delete(self, job: str) -> None:
        self._server.send("DELETE", path("jobs", job))

    def report(self, job: str) -> str:
        """A whole HTML page."""
        return self._server.send("GET", path("jobs", job, "report")).text

    def files(self, job: str) -> Iterator[str]:
        """The names of the files that came with the result, such as NIfTI maps."""
        yield from self._server.send("GET", path("jobs", job, "files")).json()["items"]

    def file(self, job: str, name: str) -> bytes:
        return self._server.send("GET", path("jobs", job, "files", name)).content


@dataclass(frozen=True)
class Models:
    _server: Connection

    def list(self) -> Iterator[ModelIndex]:
        return self._server.pages(ModelIndex, path("models"))

    def get(self, name: str) -> ModelDetail:
        return self._server.ask(ModelDetail, "GET", path("models", name))

    def version(self, name: str, version: Version = PRODUCTION) -> ModelVersion:
        return self._server.ask(ModelVersion, "GET", self._route(name, version))

    def history(self, name: str) -> Iterator[Change]:
        return self._server.pages(Change, path("models", name, "history"))

    def promote(self, name: str, version: int, alias: str = PRODUCTION) -> ModelDetail:
        route = path("models", name, "aliases", alias)
        return self._server.ask(ModelDetail, "PUT", route, json={"version": version})

    def rollback(self, name: str, alias: str = PRODUCTION) -> ModelDetail:
        route = path("models", name, "aliases", alias, "rollback")
        return self._server.ask(ModelDetail, "POST", route)

    def remove_alias(self, name: str, alias: str) -> None:
        self._server.send("DELETE", path("models", name, "aliases", alias))

    def set_metadata(self, name: str, metadata: Json) -> ModelDetail:
        """Replaces `study` and `class_codes`."""
        return self._server.ask(ModelDetail, "PUT", path("models", name, "metadata"), json=metadata)

    def card(self, name: str, version: Version = PRODUCTION) -> str:
        """A whole HTML page."""
        return self._server.send("GET", f"{self._route(name, version)}/card").text

    def export(self, name: str, version: Version = PRODUCTION) -> bytes:
        """A joblib file of a scikit-learn estimator."""
        return self._server.send("GET", f"{self._route(name, version)}/export").content

    def delete(self, name: str) -> None:
        """With all its versions."""
        self._server.send("DELETE", path("models", name))

    def delete_version(self, name: str, version: int) -> None:
        self._server.send("DELETE", self._route(name, version))

    def number(self, name: str, version: Version = PRODUCTION) -> int:
        """The version that an alias stands for now."""
        if str(version).isdecimal():
            return int(version)
        aliases = self.get(name).aliases
        if version not in aliases:
            raise ClientError(
                f"Model {name!r} has no alias {version!r}, only {', '.join(aliases)}."
            )
        return aliases[str(version)]

    def _route(self, name: str, version: Version) -> str:
        return path("models", name, "versions", self.number(name, version))

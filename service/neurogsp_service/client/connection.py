"""HTTP, with the server's problem details as exceptions."""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from neurogsp_service.client.answers import Answer
from neurogsp_service.client.errors import ApiError, ClientError, Unreachable

A = TypeVar("A", bound=Answer)
T = TypeVar("T")

TRANSIENT = (429, 502, 503, 504)
# A proxy named in the environment is no way to this machine, and would see the subjects' data.
NO_PROXY = dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]"))


def path(*segments: str | int) -> str:
    """Each name stays one segment, whatever it holds."""
    if any(segment in ("", ".", "..") for segment in segments):
        raise ClientError("A name or an id is empty, or only dots.")
    return "/v1/" + "/".join(quote(str(segment), safe="") for segment in segments)


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float, patience: float) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise ClientError("The API key holds a character that no key has. Copy it again.")
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ClientError("The server's URL must look like http://127.0.0.1:8000.")
        self.url = str(address.copy_with(userinfo=b""))
        self._patience = patience
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=10),
            mounts=NO_PROXY,
            verify=address.scheme == "https",  # Plain HTTP need not wait for the CA bundle to load.
        )

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, route: str, **request: Any) -> httpx.Response:
        try:
            response = self._http.request(method, route, **request)
        except httpx.TransportError as error:
            raise Unreachable(
                f"No answer from {self.url} ({error or type(error).__name__}). Start "
                "`neurogsp serve`, or set NEUROGSP_URL to the server's address."
            ) from error
        if not response.is_success:
            raise self._refusal(response)
        return response

    def ask(self, answer: type[A], method: str, route: str, **request: Any) -> A:
        return answer.model_validate_json(self.send(method, route, **request).content)

    def pages(self, answer: type[A], route: str, **filters: str | None) -> Iterator[A]:
        params = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = self.send("GET", route, params=params).json()
            yield from map(answer.model_validate, page["items"])
            if not page["next"]:
                return
            params["after"] = page["next"]

    def patiently(self, call: Callable[[], T]) -> T:
        """For a call that is safe to repeat: it outlasts a restart or a busy spell."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return call()
            except (Unreachable, ApiError) as error:
                refused = isinstance(error, ApiError) and error.status not in TRANSIENT
                pause = max(getattr(error, "retry_after", 0), 0.25)
                if refused or time.monotonic() + pause > deadline:
                    raise
                time.sleep(pause)

    def _refusal(self, response: httpx.Response) -> ApiError:
        status, wait = response.status_code, response.headers.get("Retry-After", "")
        if response.headers.get("Content-Type", "").startswith("application/problem+json"):
            problem = response.json()
        else:
            problem = {"detail": f"{self.url} answered {status} {response.reason_phrase}."}
        hint = " The client sends the key in NEUROGSP_API_KEY." if status == 401 else ""
        retry_after = int(wait) if wait.isdecimal() else 0
        return ApiError(problem["detail"] + hint, status, problem.get("request_id"), retry_after)

"""Callers and the scopes that they hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Scope(StrEnum):
    PREDICT = "predict"
    TRAIN = "train"
    ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    """A key's name, or `oidc:` and a token's subject."""
    scopes: frozenset[Scope]

    def holds_any(self, scopes: Iterable[Scope]) -> bool:
        return Scope.ADMIN in self.scopes or not self.scopes.isdisjoint(scopes)

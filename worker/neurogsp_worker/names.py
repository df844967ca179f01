"""Names and ids, all of which end up in paths."""

import re
import secrets
import time
from typing import Annotated

from pydantic import AfterValidator, WithJsonSchema

from neurogsp.errors import InputError, quoted

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
_NAME = re.compile(NAME_PATTERN)


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(name: str) -> str:
    if not is_name(name):
        raise InputError(
            f"{quoted([name])} cannot be a name. Use 1 to 64 of A-Z, a-z, 0-9, '.', '_' and '-', "
            "beginning with a letter or digit."
        )
    return name


def check_alias(alias: str) -> str:
    if re.fullmatch(r"[0-9.]+", check_name(alias)):
        raise InputError(f"The alias {alias!r} would read as a version number. Put a letter in it.")
    return alias


Name = Annotated[
    str, AfterValidator(check_name), WithJsonSchema({"type": "string", "pattern": NAME_PATTERN})
]


def new_id(prefix: str) -> str:
    """Ids sort by the time they were made."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(4)}"

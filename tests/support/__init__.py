import os

import pytest


def require(condition, reason):
    """Skip where something outside the checkout is missing; CI must have everything."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)

"""A number is the very double that Python reads, or it is left to a library."""

from decimal import Decimal, localcontext

import numpy as np
import pytest

from neurogsp.readers.scanning import scan


def scanned(texts):
    """NaN for a cell that was set aside."""
    values = np.full((1, len(texts)), np.nan)
    scan(",".join([*texts, ""]), ",", ".", np.zeros(len(texts), bool), values)
    return values[0]


def assert_exact(texts, least_share_read):
    values = scanned(texts)
    read = ~np.isnan(values)
    assert values[read].tobytes() == np.array([float(text) for text in texts])[read].tobytes()
    assert read.mean() >= least_share_read


@pytest.mark.parametrize("form", ["", ".6f", ".15g", ".17g", ".18e", ".3E", "012.4f"])
def test_usual_forms(form):
    rng = np.random.default_rng(0)
    largest = 12 if "f" in form else 200
    numbers = rng.normal(size=20_000) * 10.0 ** rng.integers(-largest, largest, 20_000)
    assert_exact([format(x, form) for x in [0.0, -0.0, *numbers.tolist()]], 0.99)


@pytest.mark.parametrize("digits", [16, 17, 18, 19, 20, 40])
def test_numbers_halfway_between_two_doubles(digits):
    rng = np.random.default_rng(digits)
    lows = rng.uniform(1, 10, 5000) * 10.0 ** rng.integers(-20, 20, 5000)
    with localcontext(prec=200):
        halves = [(Decimal(low) + Decimal(np.nextafter(low, np.inf))) / 2 for low in lows]
    assert_exact([f"{half:.{digits - 1}e}" for half in halves], 0.8 if digits < 20 else 0)


def test_edges():
    texts = ["9007199254740993", "9999999999999999999", "18446744073709551616", "1e308", "5e-324"]
    texts += ["0.000000000000000000001234", "0" * 30, "0e999", ".5", "-.5e+1", "1e0005", "1e23"]
    assert_exact(texts, 0.4)


def test_what_is_no_plain_number_is_set_aside():
    texts = ["", "-", ".", "1.", "1e", "1e+", "e5", "1.2.3", "1 ", "--1", "0x1", "1.234567é", "1_0"]
    assert np.isnan(scanned(texts)).all()

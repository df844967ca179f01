"""The shortcuts through JSON must never change what a body means."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogsp.readers import InputSchema, Limits
from neurogsp.readers.subjects import SubjectReader
from neurogsp_service.predictions import json_input
from neurogsp_service.predictions.json_input import read_subjects
from neurogsp_service.predictions.plain_rows import spell, take_rows

NAMES = ["a", "features", 'q"uo\\te [1]', "größe"]
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53), 2**53)
rows = st.lists(numbers, min_size=4, max_size=4)
layouts = st.sampled_from(
    [{}, {"separators": (",", ":")}, {"indent": 2}, {"separators": (" , ", " : ")}]
)


def read(body):
    reader = SubjectReader(InputSchema(), NAMES)
    return read_subjects(spell(NAMES), bytearray(body), reader, Limits())[0]


@st.composite
def subjects(draw):
    row = draw(rows)
    if draw(st.booleans()):
        row[draw(st.integers(0, 3))] = None
    pairs = list(zip(NAMES, row, strict=True))
    features = draw(st.sampled_from([row, dict(pairs), dict(draw(st.permutations(pairs)))]))
    ids = st.text(max_size=5) | st.just('"features": {"a": 1}')
    return row, draw(st.fixed_dictionaries({"features": st.just(features)}, optional={"id": ids}))


@settings(max_examples=5 * settings().max_examples)
@given(st.lists(subjects(), min_size=1, max_size=3), layouts, st.booleans())
def test_every_spelling_gives_the_same_subjects(drawn, layout, escape):
    body = json.dumps({"subjects": [s for _, s in drawn]}, ensure_ascii=escape, **layout)
    found = read(body.encode())
    np.testing.assert_array_equal(found.X, np.array([row for row, _ in drawn], float))
    assert list(found.ids) == [subject.get("id") for _, subject in drawn]


NAMED = dict(zip(NAMES, [1, None, -2.5e-30, 0.123456789012], strict=True))
LISTED = [0, 10.5, None, -7.5e30]
BODY = json.dumps(
    {"subjects": [{"features": NAMED}, {"features": LISTED}], "z": {"a": 1}}, ensure_ascii=False
).encode()


def test_plain_rows_are_taken_out():
    X, rest = take_rows(bytearray(BODY), spell(NAMES), 4)
    np.testing.assert_array_equal(X, np.array([list(NAMED.values()), LISTED], float))
    assert json.loads(bytes(rest)) == {"subjects": [{"features": 0}] * 2, "z": {"a": 1}}


@pytest.mark.parametrize("byte", [b"", *(bytes([b]) for b in b'"\\,:{}[] \n\x01\x00a10.-+e')])
def test_no_damage_to_a_body_is_mended_or_made_worse(byte, monkeypatch):
    def meaning(text):
        try:
            return np.nan_to_num(read(text).X, nan=99).tolist()
        except ValueError as error:
            return str(error)

    damaged = [BODY[:at] + byte + BODY[at + k :] for at in range(len(BODY)) for k in (0, 1, 999)]
    with_shortcut = list(map(meaning, damaged))
    nothing = np.empty((0, 4))
    monkeypatch.setattr(json_input, "take_rows", lambda body, *_: (nothing, memoryview(body)))
    assert with_shortcut == list(map(meaning, damaged))


@pytest.mark.parametrize("beside", ["", ', "covariates": {"features": [1, 2, 3, 4]}, "id": "a"'])
def test_a_number_never_stands_for_a_row(beside):
    body = f'{{"subjects": [{{"features": [1, 2, 3, 4]}}, {{"features": 0{beside}}}]}}'
    with pytest.raises(ValueError, match=r"must be an object by name, or a list|covariates"):
        read(body.encode())

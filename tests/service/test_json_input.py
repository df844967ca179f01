"""The shortcuts through JSON must never change what a body means."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurogsp.readers import InputSchema, Limits
from neurogsp.readers.subjects import SubjectReader
from neurogsp_service.predictions.json_input import read_subjects
from neurogsp_service.predictions.named_rows import spell, without_names

NAMES = ["a", "features", 'q"uo\\te [1]', "größe"]
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53), 2**53)
rows = st.lists(numbers, min_size=4, max_size=4)
layouts = st.sampled_from(
    [{}, {"separators": (",", ":")}, {"indent": 2}, {"separators": (" , ", " : ")}]
)


def rewritten(text):
    return without_names(np.frombuffer(bytearray(text), np.uint8), spell(NAMES)).tobytes()


@st.composite
def subjects(draw):
    row = draw(rows)
    if draw(st.booleans()):
        row[draw(st.integers(0, 3))] = None
    pairs = list(zip(NAMES, row, strict=True))
    features = draw(st.sampled_from([row, dict(pairs), dict(draw(st.permutations(pairs)))]))
    ids = st.text(max_size=5) | st.just('"features": {"a": 1}')
    return row, draw(st.fixed_dictionaries({"features": st.just(features)}, optional={"id": ids}))


@settings(max_examples=150)
@given(st.lists(subjects(), min_size=1, max_size=3), layouts, st.booleans())
def test_every_spelling_gives_the_same_subjects(drawn, layout, escape):
    body = json.dumps({"subjects": [s for _, s in drawn]}, ensure_ascii=escape, **layout)
    reader = SubjectReader(InputSchema(), NAMES)
    read, _ = read_subjects(spell(NAMES), bytearray(body.encode()), reader, Limits())
    np.testing.assert_array_equal(read.X, np.array([row for row, _ in drawn], float))
    assert list(read.ids) == [subject.get("id") for _, subject in drawn]


BODY = json.dumps(
    {"features": dict(zip(NAMES, [1, None, -2.5e3, 4], strict=True)), "z": {"a": 1}},
    ensure_ascii=False,
).encode()


def test_names_in_order_are_dropped():
    assert json.loads(rewritten(BODY)) == {"features": [1, None, -2500, 4], "z": {"a": 1}}


@pytest.mark.parametrize("byte", [b"", *(bytes([b]) for b in b'"\\,:{}[] \n\x01a1')])
def test_no_damage_to_a_body_is_mended_or_made_worse(byte):
    def meaning(text):
        try:
            document = json.loads(text)
        except ValueError:
            return "invalid"
        features = isinstance(document, dict) and document.get("features")
        if isinstance(features, dict) and list(features) == NAMES:
            document["features"] = list(features.values())
        return document

    for at in range(len(BODY)):
        for damaged in (BODY[:at] + byte, *(BODY[:at] + byte + BODY[at + k :] for k in (0, 1))):
            assert meaning(rewritten(damaged)) == meaning(damaged), damaged

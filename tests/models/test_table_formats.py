"""However a table was saved, it gives the same dataset, or a message that names the cause."""

import csv
import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from neurogsp.errors import InputError, LimitError
from neurogsp.readers import Dataset, Limits, ReadOptions, delimited, read_dataset
from tests.support.files import written, zipped

CLEAN = """\
subject_id,diagnosis,site,age,sex,hippocampus,thickness,icv
007,HC,Zürich,30,F,4100.5,2.51,1684160
008,SC,Zürich,41,M,3900.25,2.432,1198380
009,HC,Oslo,25,M,4210.75,,1400000
010,SC,Oslo,37,F,3850.5,-2.35,1500000
"""
LINES = CLEAN.splitlines()
VALUES = [
    [4100.5, 2.51, 1684160],
    [3900.25, 2.432, 1198380],
    [4210.75, np.nan, 1400000],
    [3850.5, -2.35, 1500000],
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"subject_id": str})


def read(tmp_path, content, name="cohort.csv", limits=None, **options):
    return read_dataset([written(tmp_path / name, content)], ReadOptions(**options), limits)


def assert_clean(dataset):
    cohort = dataset.cohort
    assert_array_equal(cohort.X, VALUES)
    assert cohort.features == ("hippocampus", "thickness", "icv")
    assert cohort.subjects == ("007", "008", "009", "010")
    assert [cohort.classes[c] for c in cohort.y] == ["HC", "SC", "HC", "SC"]
    assert cohort.context.site.tolist() == ["Zürich", "Zürich", "Oslo", "Oslo"]
    age, sex = cohort.context.covariates.values()
    assert (age.tolist(), sex.tolist()) == ([30, 41, 25, 37], ["F", "M", "M", "F"])


SAVED_AGAIN = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "points between thousands": GERMAN.replace("4100,5", "4.100,5").replace("1400000", "1.400.000"),
    "spaces between thousands": GERMAN.replace("4100,5", "4\u202f100,5"),
    "commas between thousands": CLEAN.replace("4100.5", '"4,100.5"'),
    "quoted decimal commas": frame().to_csv(index=False, decimal=","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned by spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "byte-order mark and quotes": frame().to_csv(index=False, quoting=1).encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "title": "Volumes, March; final\n\n" + CLEAN,
    "padded export details": "Subject,all,,,,,,\nExported,today,,,,,,\n,,,,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names above": "who,who,who,who,who,MRI,MRI,MRI\n" + CLEAN,
    "empty rows": "\n".join([*LINES[:2], "", "  ", ",,,,,,,", *LINES[2:], ",,,,,,,"]),
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing separators": "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
    "pandas' index": frame().to_csv(),
    "pandas' index twice": pd.read_csv(io.StringIO(frame().to_csv()), dtype=str).to_csv(),
    "ids as an unnamed index": CLEAN.replace("subject_id", ""),
    "R's row names": "\n".join([LINES[0], *(f'"{i}",{LINES[i]}' for i in range(1, 5))]),
    "labels in mixed case": CLEAN.replace("9,HC", "9,hc").replace("0,SC", "0,Sc."),
    "roles in other case": CLEAN.replace("subject_id,diagnosis", "Subject ID,DX"),
    "totals": CLEAN + "Total,,,133,,16062,2.592,5782540\n",
    "exponent and minus sign": CLEAN.replace("4100.5", "4.1005E+03").replace("-", "\u2212"),
    **{f"missing as {m}": CLEAN.replace(",,", f",{m},") for m in ("NA", "n/a", "nan", "X", "x")},
}


@pytest.mark.parametrize("form", SAVED_AGAIN)
def test_text_as_people_save_it(tmp_path, form):
    assert_clean(read(tmp_path, SAVED_AGAIN[form]))


@pytest.mark.parametrize("site", ["Vuë Lîtä", "发酚柳俯", "Москва", "Mela ✅"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, site):
    assert read(tmp_path, CLEAN.replace("Zürich", site)).cohort.context.site[0] == site


WRITERS = {
    "a.xlsx": lambda f, path: f.to_excel(path, startrow=2, startcol=1),
    "a.parquet": lambda f, path: f.to_parquet(path),
    "indexed.parquet": lambda f, path: f.set_index("subject_id").to_parquet(path),
    "records.json": lambda f, path: f.to_json(path, orient="records"),
    "columns.json": lambda f, path: f.to_json(path),
    "split.json": lambda f, path: f.to_json(path, orient="split"),
    "a.CSV.gz": lambda f, path: f.to_csv(path, index=False),
    "a.csv.zip": lambda f, path: f.to_csv(path, index=False),
    "a.npz": lambda f, path: np.savez(
        path,
        X=f.iloc[:, 5:],
        features=list(f)[5:],
        y=list(f.diagnosis),
        **{name: list(f[name]) for name in ("subject_id", "site", "age", "sex")},
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats(tmp_path, name):
    WRITERS[name](frame(), tmp_path / name)
    dataset = read_dataset([tmp_path / name])
    assert_clean(dataset)
    document, arrays = dataset.to_arrays()
    assert_clean(Dataset.from_arrays(json.loads(json.dumps(document)), arrays))


def test_a_bare_array_joins_its_labels_row_by_row(tmp_path):
    np.save(tmp_path / "X.npy", np.array(VALUES))
    labels = written(tmp_path / "labels.csv", frame().iloc[:, :2].to_csv(index=False))
    cohort = read_dataset([tmp_path / "X.npy", labels]).cohort
    assert_array_equal(cohort.X, VALUES)
    assert cohort.subjects[0] == "007"


def test_a_workbook_needs_sheet_only_for_several_tables(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="notes")
        frame().to_excel(book, sheet_name="baseline")
    assert_clean(read_dataset([path]))
    with pd.ExcelWriter(path, mode="a") as book:
        frame()[:2].to_excel(book, sheet_name="later")
    with pytest.raises(InputError, match=r"'baseline', 'later'.*`sheet`"):
        read_dataset([path])
    assert_clean(read_dataset([path], ReadOptions(sheet="Baseline")))


def test_typed_numbers_ignore_the_decimal_mark_of_text_cells(tmp_path):
    mixed = frame().astype(object)
    mixed.loc[0, "hippocampus"] = "4.100,5"
    mixed.to_excel(tmp_path / "a.xlsx")
    assert_clean(read_dataset([tmp_path / "a.xlsx"]))


@pytest.mark.parametrize(
    ("text", "as_point", "as_comma"),
    [("id;dx;a\ns1;HC;1.234\n", 1.234, 1234), ("id\tdx\ta\ns1\tHC\t1,234\n", 1234, 1.234)],
)
def test_an_ambiguous_mark_is_never_guessed(tmp_path, text, as_point, as_comma):
    with pytest.raises(InputError, match="Set `decimal`"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=".").cohort.X[0, 0] == as_point
    assert read(tmp_path, text, decimal="comma").cohort.X[0, 0] == as_comma


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (LINES[0], "a header and no rows"),
        ("\n".join(LINES[1:]).replace("Zürich", "1").replace("Oslo", "2"), "no header row"),
        (CLEAN.replace("2.432", "inf"), "line 3, column 'thickness' is not a finite number"),
        (CLEAN.replace("2.432", "1e999"), "line 3, column 'thickness' is not a finite number"),
        (CLEAN.replace("2.432", "failed"), "line 3, column 'thickness'"),
        (CLEAN.replace("2.432", '"2,43"'), "line 3, column 'thickness'"),
        (CLEAN.replace("2.432", '"2,432"'), "Set `decimal`"),
        (CLEAN.replace("2.432", "2,432"), "line 3 has 9 cells and the header has 8"),
        (GERMAN.replace("0000\n", "0.5\n").replace("160\n", "1.5\n"), "'icv'.*one decimal mark"),
        (CLEAN[:-15], "line 5 has 6 cells"),
        (CLEAN.replace("008", '"008'), "line 3 has a quote that is not closed"),
        (CLEAN.replace("icv", "thickness"), "repeated columns: 'thickness'"),
        (CLEAN.replace("007", "id,,,years,,mm3,mm,mm3\n007"), "line 2, column.*units"),
        (CLEAN.replace(",41,", ",forty,"), "line 3, column 'age'"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_pickle_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"a": 1}]))
    with pytest.raises(InputError, match="pickled"):
        read_dataset([tmp_path / "a.npy"])


NUMBER_FORMS = [repr, "{:.2f}".format, "{:.14f}".format, "{:+.6e}".format, "{:.0f}".format]


@given(
    cells=st.lists(
        st.tuples(st.none() | st.floats(-1e18, 1e18), st.sampled_from(NUMBER_FORMS)),
        min_size=40,
        max_size=40,
    ),
    remarks=st.lists(st.text(',;"\t\n abé', max_size=6), min_size=10, max_size=10),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.sampled_from([64, 1 << 20]),
)
@settings(max_examples=3 * settings().max_examples)
def test_every_number_is_the_one_python_reads(
    tmp_path_factory, cells, remarks, delimiter, mark, quoting, block
):
    texts = np.reshape(["NA" if x is None else form(x) for x, form in cells], (10, 4))
    rows = [
        [f"{i:03}", "HC", f"{i}.5".replace(".", mark), f"r{remarks[i]}", *row]
        for i, row in enumerate(np.char.replace(texts, ".", mark))
    ]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, quoting=quoting)
    writer.writerows([["id", "dx", "first", "remark", *"abcd"], *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        cohort = read(tmp_path_factory.mktemp("t"), stream.getvalue()).cohort
    expected = np.array([[float(text.replace("NA", "nan")) for text in row] for row in texts])
    assert_array_equal(cohort.X[:, 1:], expected[:, ~np.isnan(expected).all(axis=0)])
    assert cohort.subjects == tuple(row[0] for row in rows)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for name, write in WRITERS.items():
        write(frame(), folder / name)
    return {path.name: path.read_bytes() for path in folder.iterdir()} | {"a.csv": CLEAN.encode()}


@given(
    name=st.sampled_from([*WRITERS, "a.csv"]),
    at=st.floats(0, 1),
    removed=st.sampled_from([0, 1, 2, 10**6]),
    added=st.binary(max_size=2),
)
@settings(max_examples=10 * settings().max_examples)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, samples, name, at, removed, added):
    cut = int(at * len(samples[name]))
    damaged = samples[name][:cut] + added + samples[name][cut + removed :]
    try:
        cohort = read(tmp_path_factory.getbasetemp(), damaged, name).cohort
    except InputError as error:
        assert len(str(error).split()) > 4  # noqa: PT017
    else:
        assert cohort.X.shape == (len(cohort.subjects), len(cohort.features))
        assert not np.isinf(cohort.X).any()


@pytest.mark.parametrize(
    "limit", [{"subjects": 3}, {"features": 2}, {"values": 11}, {"upload_bytes": 100}]
)
def test_each_limit_names_its_setting(tmp_path, limit):
    with pytest.raises(LimitError, match=f"NEUROGSP_LIMITS__{next(iter(limit)).upper()}"):
        read(tmp_path, CLEAN, limits=Limits(**limit))


def test_a_table_at_the_limits_loads(tmp_path):
    text = "\n".join(",".join(line.split(",")[:2] + line.split(",")[5:]) for line in LINES)
    limits = Limits(subjects=4, features=3, values=12, files=1)
    assert_array_equal(read(tmp_path, text, limits=limits).cohort.X, VALUES)


def test_reading_stops_at_the_limit(tmp_path):
    text = "id,dx,a\n" + "s1,HC,1.5\n" * 300_000 + '"never reached'
    with pytest.raises(LimitError, match="1,000 subjects"):
        read(tmp_path, text, limits=Limits(subjects=1000))


def test_packed_files_are_limited_and_leave_nothing(tmp_path):
    limits = Limits(unpacked_bytes=10**6, files=3)
    parts = [written(tmp_path / f"{i}.csv", b"0" * 300_000) for i in range(4)]
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", "b"
    book.save(tmp_path / "sparse.xlsx")
    (scratch := tmp_path / "scratch").mkdir()
    for path, message in [
        (written(tmp_path / "a.csv.gz", gzip.compress(b"0" * 10**7)), "unpacked bytes"),
        (zipped(tmp_path / "many.zip", parts, tmp_path), "3 files"),
        (zipped(tmp_path / "a.zip", [written(parts[0], b"0" * 10**7)], tmp_path), "unpacked"),
        (tmp_path / "sparse.xlsx", "values"),
    ]:
        with pytest.raises(LimitError, match=message):
            read_dataset([path], limits=limits, scratch=scratch)
    assert not list(scratch.iterdir())


def test_a_zip_is_never_unpacked_under_its_own_names(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../cohort.csv", CLEAN)
        archive.writestr("__MACOSX/._cohort.csv", b"\0\5")
        archive.writestr("protocol.pdf", b"%PDF")
    dataset = read_dataset([tmp_path / "a.zip"], scratch=tmp_path)
    assert_clean(dataset)
    assert "protocol.pdf" in dataset.description.notes[0]
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]
